# Uniswap V2 and V3 on Ethereum. The calls for old tokens need an archive node.
chains:
  mainnet:
    id: 1
    rpc: ${RPC_URL} # from .env or the environment
    start: 10000835
contracts:
  V2Factory:
    abi:
      - event PairCreated(address indexed token0, address indexed token1, address pair, uint256 count)
    chains:
      mainnet:
        address: 0x5C69bEe701ef814a2B6a3EDD4B1652CB9cc5aA6f
  V3Factory:
    abi:
      - event PoolCreated(address indexed token0, address indexed token1, uint24 indexed fee, int24 tickSpacing, address pool)
    chains:
      mainnet:
        address: 0x1F98431c8aD98523631AE4a59f267346ea31F984
  V2Pair:
    abi:
      - event Swap(address indexed sender, uint256 amount0In, uint256 amount1In, uint256 amount0Out, uint256 amount1Out, address indexed to)
    chains:
      mainnet: {} # added by ctx.track
  V3Pool:
    abi:
      - event Swap(address indexed sender, address indexed recipient, int256 amount0, int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick)
    chains:
      mainnet: {}
  Token:
    abi:
      - function symbol() returns (string)
      - function decimals() returns (uint256)
  OldToken:
    abi:
      - function symbol() returns (bytes32)
