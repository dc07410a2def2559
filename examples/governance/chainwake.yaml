# An OpenZeppelin Governor. Its clock, token and timelock are found by calls.
chains:
  mainnet:
    archive: recording # replayed offline; for a real chain, put `rpc: URL` in its place
contracts:
  Governor:
    chains:
      mainnet:
        address: 0x9fE46736679d2D9a65F0992F2272dE9f3c7fa6e0
        start: 0
    abi:
      - event ProposalCreated(uint256 proposalId, address proposer, address[] targets, uint256[] values, string[] signatures, bytes[] calldatas, uint256 voteStart, uint256 voteEnd, string description)
      - event ProposalExtended(uint256 indexed proposalId, uint64 extendedDeadline)
      - event ProposalQueued(uint256 proposalId, uint256 etaSeconds)
      - event ProposalExecuted(uint256 proposalId)
      - event ProposalCanceled(uint256 proposalId)
      - event VoteCast(address indexed voter, uint256 proposalId, uint8 support, uint256 weight, string reason)
      - event VoteCastWithParams(address indexed voter, uint256 proposalId, uint8 support, uint256 weight, string reason, bytes params)
      - event TimelockChange(address oldTimelock, address newTimelock)
      - function name() returns (string)
      - function token() returns (address)
      - function timelock() returns (address)
      - function CLOCK_MODE() returns (string)
      - function clock() returns (uint48)
      - function quorum(uint256 timepoint) returns (uint256)
      - function state(uint256 proposalId) returns (uint8)
      - function proposalProposer(uint256 proposalId) returns (address)
      - function proposalSnapshot(uint256 proposalId) returns (uint256)
      - function proposalDeadline(uint256 proposalId) returns (uint256)
      - function proposalVotes(uint256 proposalId) returns (uint256 againstVotes, uint256 forVotes, uint256 abstainVotes)
  Timelock:
    chains:
      mainnet: {} # added by ctx.track
    abi:
      - event CallExecuted(bytes32 indexed id, uint256 indexed index, address target, uint256 value, bytes data)
      - event Cancelled(bytes32 indexed id)
  Token:
    abi:
      - function decimals() returns (uint8)
