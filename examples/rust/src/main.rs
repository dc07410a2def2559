//! The `erc20` template with its handler in Rust: `cargo run -p chainwake-example -- run examples/erc20`.

use chainwake::{App, BigInt, Context, Event, Result, big_int};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

chainwake_entities::entities!("../erc20/schema.graphql");

mod token {
    alloy_sol_types::sol! {
        event Transfer(address indexed from, address indexed to, uint256 value);
    }
}

fn main() -> std::process::ExitCode {
    App::new(SCHEMA).on("Token", transfer).main()
}

fn transfer(event: Event<'_, token::Transfer>, context: &Context<'_>) -> Result<()> {
    let transfer = Transfer {
        id: event.id(),
        from: format!("{:#x}", event.args.from),
        to: format!("{:#x}", event.args.to),
        value: big_int(event.args.value),
        block_number: event.block.number.try_into()?,
        timestamp: event.time()?,
        transaction_hash: event.log.transaction_hash.to_string(),
    };
    context.insert(&transfer)?;
    add_to_balance(context, transfer.from, -&transfer.value)?;
    add_to_balance(context, transfer.to, transfer.value)
}

fn add_to_balance(context: &Context<'_>, id: String, amount: BigInt) -> Result<()> {
    let balance = context.get::<Account>(&id)?.map(|account| account.balance).unwrap_or_default();
    context.upsert(&Account { id, balance: balance + amount })
}
