# Orders that are paid on the chain, with contact details that stay off it. Deploy Shop.sol first.
chains:
  mainnet:
    rpc: ${RPC_URL} # from .env or the environment
contracts:
  Shop:
    abi:
      - event Ordered(address indexed buyer, uint32 item, uint256 paid)
    chains:
      mainnet:
        address: 0x5FbDB2315678afecb367f032d93F642f64180aa3 # the first contract on a new Anvil
        start: 0
submissions:
  order:
    auth: signature # the buyer's own
    event: Shop.Ordered
# To tell your backend of each paid order, add this and `ctx.emit("orders", order)`:
# sinks:
#   orders: { webhook: "https://example.org/hook", secret: "${HOOK_SECRET}" }
