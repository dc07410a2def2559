# Rows go to an embedded SQLite file in data/. For PostgreSQL, add:
# database: postgres://user:password@localhost/name
chains:
  mainnet:
    id: 1
    rpc: ${RPC_URL} # from .env or the environment
contracts:
  Token:
    abi:
      - event Transfer(address indexed from, address indexed to, uint256 value)
    chains:
      mainnet:
        address: 0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48
        start: 6082465
