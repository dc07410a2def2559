// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.24;

import {Governor} from "@openzeppelin/contracts/governance/Governor.sol";
import {TimelockController} from "@openzeppelin/contracts/governance/TimelockController.sol";
import {GovernorCountingSimple} from "@openzeppelin/contracts/governance/extensions/GovernorCountingSimple.sol";
import {GovernorPreventLateQuorum} from "@openzeppelin/contracts/governance/extensions/GovernorPreventLateQuorum.sol";
import {GovernorTimelockControl} from "@openzeppelin/contracts/governance/extensions/GovernorTimelockControl.sol";
import {GovernorVotes} from "@openzeppelin/contracts/governance/extensions/GovernorVotes.sol";
import {GovernorVotesQuorumFraction} from "@openzeppelin/contracts/governance/extensions/GovernorVotesQuorumFraction.sol";
import {IVotes} from "@openzeppelin/contracts/governance/utils/IVotes.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC20Votes} from "@openzeppelin/contracts/token/ERC20/extensions/ERC20Votes.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";

/// The nth holder has 30,000 n votes. The clock counts blocks (0), seconds (1), or the blocks of a
/// made-up parent chain (2), as on Arbitrum.
contract VotingToken is ERC20Votes {
    uint8 private immutable kind;

    constructor(uint8 clockKind, address[] memory holders) ERC20("Harbour", "HBR") EIP712("Harbour", "1") {
        kind = clockKind;
        for (uint256 i = 0; i < holders.length; i++) {
            _mint(holders[i], (i + 1) * 30_000e18);
            _delegate(holders[i], holders[i]);
        }
    }

    function clock() public view override returns (uint48) {
        return uint48(kind == 0 ? block.number : kind == 1 ? block.timestamp : block.timestamp / 12);
    }

    function CLOCK_MODE() public view override returns (string memory) {
        return kind == 1 ? "mode=timestamp" : "mode=blocknumber&from=default";
    }
}

/// `unit` is about how far the clock moves in three blocks.
contract Dao is GovernorCountingSimple, GovernorVotesQuorumFraction, GovernorTimelockControl, GovernorPreventLateQuorum {
    uint48 private immutable unit;

    constructor(IVotes votes, TimelockController timelock_, uint48 unit_)
        Governor("Harbour DAO")
        GovernorVotes(votes)
        GovernorVotesQuorumFraction(20)
        GovernorTimelockControl(timelock_)
        GovernorPreventLateQuorum(0)
    {
        unit = unit_;
        _setLateQuorumVoteExtension(3 * unit_);
    }

    function votingDelay() public view override returns (uint256) {
        return 2 * unit;
    }

    function votingPeriod() public view override returns (uint256) {
        return 10 * unit;
    }

    // Solidity wants each of these named.

    function state(uint256 id) public view override(Governor, GovernorTimelockControl) returns (ProposalState) {
        return super.state(id);
    }

    function proposalNeedsQueuing(uint256 id) public view override(Governor, GovernorTimelockControl) returns (bool) {
        return super.proposalNeedsQueuing(id);
    }

    function proposalDeadline(uint256 id) public view override(Governor, GovernorPreventLateQuorum) returns (uint256) {
        return super.proposalDeadline(id);
    }

    function _tallyUpdated(uint256 id) internal override(Governor, GovernorPreventLateQuorum) {
        super._tallyUpdated(id);
    }

    function _queueOperations(uint256 id, address[] memory to, uint256[] memory values, bytes[] memory data, bytes32 hash)
        internal override(Governor, GovernorTimelockControl) returns (uint48)
    {
        return super._queueOperations(id, to, values, data, hash);
    }

    function _executeOperations(uint256 id, address[] memory to, uint256[] memory values, bytes[] memory data, bytes32 hash)
        internal override(Governor, GovernorTimelockControl)
    {
        super._executeOperations(id, to, values, data, hash);
    }

    function _cancel(address[] memory to, uint256[] memory values, bytes[] memory data, bytes32 hash)
        internal override(Governor, GovernorTimelockControl) returns (uint256)
    {
        return super._cancel(to, values, data, hash);
    }

    function _executor() internal view override(Governor, GovernorTimelockControl) returns (address) {
        return super._executor();
    }
}
