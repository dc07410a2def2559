# One token on two chains, in one database behind one API.
chains:
  mainnet:
    rpc: ${MAINNET_RPC_URL}
  base:
    rpc: ${BASE_RPC_URL}
contracts:
  Token:
    abi:
      - event Transfer(address indexed from, address indexed to, uint256 value)
    chains:
      mainnet:
        address: 0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48
        start: 6082465
      base:
        address: 0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913
        start: 2797221
