// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.20;

/// Takes the payment. Who gets the parcel never goes on the chain.
contract Shop {
    uint256 public constant PRICE = 0.01 ether;
    address payable public immutable owner = payable(msg.sender);

    event Ordered(address indexed buyer, uint32 item, uint256 paid);

    function buy(uint32 item) external payable {
        require(msg.value == PRICE, "pay the price");
        emit Ordered(msg.sender, item, msg.value);
    }

    function withdraw() external {
        (bool isPaid,) = owner.call{value: address(this).balance}("");
        require(isPaid);
    }
}
