// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.20;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

/// A plain token whose whole supply goes to its deployer.
contract Token is ERC20 {
    constructor() ERC20("Test Token", "TEST") {
        _mint(msg.sender, 1e27);
    }
}
