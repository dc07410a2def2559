# The benchmark sets these variables. The defaults only let `envio codegen` run without it.
name: balances
address_format: lowercase
field_selection:
  transaction_fields: [hash]
chains:
  - id: 31337
    start_block: 0
    end_block: ${ENVIO_BENCH_END:-1}
    rpc:
      - url: ${ENVIO_BENCH_RPC:-http://127.0.0.1:8545}
        for: sync
        # On a busy chain 300 is faster than the default of 10,000, and never refused by the node with caps.
        initial_block_interval: ${ENVIO_BENCH_RANGE:-300}
        interval_ceiling: ${ENVIO_BENCH_RANGE:-300}
    contracts:
      - name: Token
        address: "${ENVIO_BENCH_TOKEN:-0x0000000000000000000000000000000000000001}"
        events:
          - event: Transfer(address indexed from, address indexed to, uint256 value)
      - name: Factory
        address: "${ENVIO_BENCH_FACTORY:-0x0000000000000000000000000000000000000002}"
        events:
          - event: Transfer(address indexed from, address indexed to, uint256 value)
