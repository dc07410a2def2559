// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.24;

/// Anyone may mint it. Calls of `symbol` and `decimals` revert.
contract MuteToken {
    mapping(address => uint256) public balanceOf;

    function mint(address to, uint256 amount) external {
        balanceOf[to] += amount;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        balanceOf[msg.sender] -= amount;
        balanceOf[to] += amount;
        return true;
    }
}

contract PlainToken is MuteToken {
    string public symbol = "USD";
    uint8 public decimals = 6;
}

contract OldToken is MuteToken {
    bytes32 public symbol = "MKR";
    uint256 public decimals = 18;
}

interface Factory {
    function createPair(address, address) external returns (Pool);
    function createPool(address, address, uint24) external returns (Pool);
}

interface Pool {
    function token0() external view returns (MuteToken);
    function token1() external view returns (MuteToken);
    function mint(address) external returns (uint256);
    function swap(uint256, uint256, address, bytes calldata) external;
    function initialize(uint160) external;
    function mint(address, int24, int24, uint128, bytes calldata) external returns (uint256, uint256);
    function swap(address, bool, int256, uint160, bytes calldata) external returns (int256, int256);
}

/// Makes a pool, fills it and swaps on it in one transaction.
contract Trader {
    Pool[] private pairs;
    Pool[] private pools;

    function openV2(Factory factory, address a, address b) external {
        Pool pair = factory.createPair(a, b);
        pay(pair, 1e24, 1e24);
        pair.mint(address(this));
        pairs.push(pair);
        swapV2(pairs.length - 1, 1e9);
    }

    function swapV2(uint256 position, uint256 amount) public {
        pay(pairs[position], amount, 0);
        pairs[position].swap(0, amount / 2, msg.sender, "");
    }

    function openV3(Factory factory, address a, address b) external {
        Pool pool = factory.createPool(a, b, 500);
        pool.initialize(2 ** 96);
        pool.mint(address(this), -887270, 887270, 1e24, "");
        pools.push(pool);
        swapV3(pools.length - 1, 1e9);
    }

    function swapV3(uint256 position, uint256 amount) public {
        pools[position].swap(msg.sender, true, int256(amount), 2 ** 64, "");
    }

    function uniswapV3MintCallback(uint256 owed0, uint256 owed1, bytes calldata) external {
        pay(Pool(msg.sender), owed0, owed1);
    }

    function uniswapV3SwapCallback(int256 owed0, int256, bytes calldata) external {
        pay(Pool(msg.sender), uint256(owed0), 0);
    }

    function pay(Pool pool, uint256 amount0, uint256 amount1) private {
        pool.token0().mint(address(pool), amount0);
        pool.token1().mint(address(pool), amount1);
    }
}
