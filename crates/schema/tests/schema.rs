//! Reading schemas, and the names and values that follow from them.

use chainwake_schema::names::{camel_case, plural, snake_case};
use chainwake_schema::{DateTime, Decimal, Schema};

#[test]
fn names_follow_subsquid() {
    for (name, table, list) in [
        ("ERC20Transfer", "erc20_transfer", "erc20Transfers"),
        ("NFTHolder", "nft_holder", "nftHolders"),
        ("PoolV3Data", "pool_v3_data", "poolV3Data"),
        ("TokenURI", "token_uri", "tokenUris"),
        ("Erc1155item", "erc1155item", "erc1155Items"),
        ("SalesPerson", "sales_person", "salesPeople"),
        ("Factory", "factory", "factories"),
        ("Day", "day", "days"),
        ("Index", "index", "indices"),
        ("Status", "status", "statuses"),
        ("Stats", "stats", "stats"),
        ("Safe", "safe", "saves"),
        ("Goose", "goose", "gooses"),
    ] {
        assert_eq!((&*snake_case(name), &*plural(&camel_case(name))), (table, list));
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    for (fault, cause) in [
        ("name: Strng", "did you mean `String`"),
        ("snake_case: Int", "no underscore"),
        ("name String", "expected"),
        ("id: Int!", "`id` must be `ID!`"),
        ("others: [A!]", "needs `@derivedFrom"),
        ("others: [A!] @derivedFrom(field: \"nope\")", "no stored field"),
        ("parent: A  child: A @derivedFrom(field: \"parent\")", "needs `@unique`"),
        ("tags: [String] @index", "cannot be indexed"),
        ("name: String @indexed", "@indexed"),
        ("tokenUri: Int  tokenURI: Int", "`token_uri` is taken"),
    ] {
        let error =
            Schema::parse(&format!("# A comment.\ntype A @entity {{\n  {fault}\n}}")).expect_err(fault);
        assert!(error.line == 3 && error.message.contains(cause), "{fault}: {error}");
    }
    assert!(Schema::parse("type A { id: ID! }").unwrap_err().message.contains("no type marked `@entity`"));
    for reserved in ["type PgClass @entity { id: ID! }", "type SqliteMaster @entity { id: ID! }"] {
        assert!(Schema::parse(reserved).unwrap_err().message.contains("is reserved"));
    }
}

#[test]
fn the_outline_changes_only_with_what_is_stored() {
    let outline = |text| Schema::parse(text).unwrap().outline();
    let plain = outline("type A @entity { x: Int  y: String }");
    assert_eq!(plain, outline("\"Doc.\" type A @entity { y: String  id: ID!  x: Int }"));
    assert_ne!(plain, outline("type A @entity { x: Int!  y: String }"));
    assert_ne!(plain, outline("type A @entity { x: Int @unique  y: String }"));
}

#[test]
fn decimals_have_one_spelling_and_sort_as_numbers() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut random = || {
        let (digits, exponent) = (rng.i64(-2000..2000), rng.u32(0..8));
        (digits * 10i64.pow(exponent), Decimal::parse(&format!("{digits}e{}", exponent as i32 - 5)).unwrap())
    };
    for _ in 0..5000 {
        let ((left, left_text), (right, right_text)) = (random(), random());
        assert_eq!(
            Decimal::compare_text(left_text.as_str(), right_text.as_str()),
            left.cmp(&right),
            "{left_text} {right_text}"
        );
        assert_eq!(left == right, left_text == right_text);
    }
    assert_eq!(Decimal::parse_integer("-000").unwrap().as_str(), "0");
    for refused in ["", "1,5", "0x10", "1e999999999999", "1e5000", "NaN", "1e-9223372036854775808"] {
        assert!(Decimal::parse(refused).is_err(), "{refused}");
    }
}

#[test]
fn times_are_utc_and_real() {
    for text in ["0001-01-01T00:00:00.000Z", "1969-12-31T23:59:59.999Z", "9999-12-31T23:59:59.999Z"] {
        assert_eq!(DateTime::parse(text).unwrap().to_string(), text);
    }
    for refused in
        ["2024-02-30T00:00:00Z", "2024-03-01", "2024-03-01T03:00:00+03:00", "2024-03-01T03:00:00+03:00Z"]
    {
        assert!(DateTime::parse(refused).is_err(), "{refused}");
    }
}
