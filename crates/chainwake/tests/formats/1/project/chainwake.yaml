submissions:
  note: { auth: token }
chains:
  mainnet:
    archive: archive
    rpc: ${RPC_URL}
contracts:
  Token:
    abi: event Transfer(address indexed from, address indexed to, uint256 value)
    chains:
      mainnet: { address: any }
