//! Decoding logs as contracts really emit them.

use alloy_primitives::{Address, B256, I256, U256};
use chainwake_source::evm::{Abi, AbiType, Arg, EventType};

fn event(signature: &str) -> EventType {
    let mut abi = Abi::default();
    abi.add_signature(signature).unwrap();
    abi.events.remove(0)
}

fn word(number: u64) -> Vec<u8> {
    U256::from(number).to_be_bytes_vec()
}

fn decode(signature: &str, indexed: &[B256], data: &[Vec<u8>]) -> Option<Vec<Arg>> {
    let event = event(signature);
    event.decode(&event.topic.into_iter().chain(indexed.iter().copied()).collect::<Vec<_>>(), &data.concat())
}

#[test]
fn the_number_of_topics_must_match() {
    let erc20 = "event Transfer(address indexed from, address indexed to, uint256 value)";
    assert!(decode(erc20, &[B256::ZERO; 2], &[word(1)]).is_some());
    assert_eq!(decode(erc20, &[B256::ZERO; 3], &[]), None);
    assert_eq!(decode(erc20, &[B256::ZERO; 3], &[word(1)]), None);
    assert_eq!(decode(erc20, &[], &[word(1), word(2), word(3)]), None);
    assert_eq!(decode(erc20, &[B256::ZERO; 2], &[]), None);
}

#[test]
fn dirty_padding_is_masked_and_signs_are_extended() {
    let args = decode(
        "event E(address a, bytes2 b, uint8 c, int8 d, int24 indexed e)",
        &[B256::repeat_byte(0xff)],
        &[vec![0xab; 32], vec![0xcd; 32], word(0x1_05), word(0xfe)],
    );
    let int = |number: i64| Arg::Int(I256::try_from(number).unwrap());
    let expected = [
        Arg::Address(Address::repeat_byte(0xab)),
        Arg::Bytes([0xcd; 2].into()),
        Arg::Uint(U256::from(5)),
        int(-2),
        int(-1),
    ];
    assert_eq!(args.unwrap(), expected);
}

#[test]
fn odd_offsets_unpadded_tails_and_any_bytes_are_read() {
    let args =
        decode("event E(string text)", &[], &[word(96), word(0), word(0), word(3), vec![0xff, 0, b'a']]);
    assert_eq!(args.unwrap(), [Arg::Bytes([0xff, 0, b'a'].into())]);
}

#[test]
fn indexed_strings_and_structs_are_hashes() {
    let signature = "event E(string indexed name, (uint256,bool) indexed pair)";
    assert!(event(signature).params.iter().all(|param| param.ty == AbiType::FixedBytes(32)));
    assert_eq!(decode(signature, &[B256::repeat_byte(7); 2], &[]).unwrap()[1], Arg::Bytes([7; 32].into()));
}

#[test]
fn nested_arrays_and_tuples_are_read() {
    let data = [word(1), word(2), word(96), word(1), word(32), word(9), word(64), word(1), vec![b'x'; 32]];
    let args = decode("event E(uint8[2] fixed, (uint256,bytes)[] pairs)", &[], &data).unwrap();
    let number = |number: u8| Arg::Uint(U256::from(number));
    let pair = Arg::List([number(9), Arg::Bytes([b'x'].into())].into());
    assert_eq!(args, [Arg::List([number(1), number(2)].into()), Arg::List([pair].into())]);
}

#[test]
fn structs_in_a_signature_keep_their_names() {
    for signature in [
        "event E((uint256 id, (bool on)[] flags) item)",
        "event E(tuple(uint256 id, tuple(bool on)[] flags) item)",
    ] {
        let event = event(signature);
        let AbiType::Tuple(members) = &event.params[0].ty else { panic!("{event:?}") };
        assert_eq!(
            [&*event.signature, &*members[0].name, &*members[1].name],
            ["E((uint256,(bool)[]))", "id", "flags"]
        );
    }
}

#[test]
fn a_parameter_without_a_name_does_not_take_that_of_another() {
    let params = event("event E(address, uint256, uint8 arg1)").params;
    assert_eq!(params.iter().map(|param| &*param.name).collect::<Vec<_>>(), ["arg0", "arg1_", "arg1"]);
}

#[test]
fn anonymous_events_are_known_by_their_shape() {
    let signature = "event E(uint256 indexed a, uint256) anonymous";
    assert_eq!(event(signature).params[1].name, "arg1");
    assert!(decode(signature, &[B256::ZERO], &[word(1)]).is_some());
    assert_eq!(decode(signature, &[B256::ZERO], &[word(1), word(2)]), None);
    assert_eq!(decode("event E() anonymous", &[], &[]), Some(Vec::new()));
}

#[test]
fn lengths_and_offsets_cannot_make_more_than_the_data_holds() {
    assert_eq!(decode("event E(bytes b)", &[], &[word(32), vec![0xff; 32]]), None);
    assert_eq!(decode("event E(uint256[] list)", &[], &[word(32), word(u64::MAX)]), None);
    // A thousand items that all point at the same 32 kB.
    let aliased = [vec![word(32), word(1000)], vec![word(32_000); 1000], vec![word(32_000), vec![1; 32_000]]];
    assert_eq!(decode("event E(bytes[] list)", &[], &aliased.concat()), None);
}

#[test]
fn random_data_never_panics() {
    let event = event("event E((string,uint8[][2])[] a, bytes b, int40[3] c)");
    let mut rng = fastrand::Rng::with_seed(7);
    let decoded = (0..20_000).filter(|_| {
        let words =
            (0..rng.usize(0..16)).map(|_| word([0, 1, 2, 32, 64, 160, 192, u64::MAX][rng.usize(0..8)]));
        event.decode(&[event.topic.unwrap()], &words.collect::<Vec<_>>().concat()).is_some()
    });
    assert!(decoded.count() > 0, "some of the data should be valid");
}

#[test]
fn abis_artifacts_and_signature_lists_are_alike() {
    let item = r#"{"type":"event","name":"E","inputs":[{"name":"a","type":"uint256","indexed":true},{"name":"b","type":"bool"}]}"#;
    let expected = [event("event E(uint indexed a, bool b)")];
    for json in [
        format!(r#"[{{"type":"function","name":"f"}}, {item}, {item}]"#),
        format!(r#"{{"bytecode":{{"object":"0x"}},"abi":[{item}]}}"#),
        r#"["function f()", "event E(uint256 indexed a, bool b)"]"#.into(),
    ] {
        assert_eq!(Abi::default().add_json(&json).unwrap().events, expected, "{json}");
    }
}

#[test]
fn an_anonymous_event_takes_no_log_of_a_named_one() {
    let mut abi = Abi::default();
    for signature in
        ["event Any(bytes32 indexed) anonymous", "event Who(address indexed) anonymous", "event Named()"]
    {
        abi.add_signature(signature).unwrap();
    }
    let fitting = |topic| {
        abi.events
            .iter()
            .filter(|event| event.decode(&[topic], &[]).is_some())
            .map(|event| &*event.name)
            .collect::<Vec<_>>()
    };
    assert_eq!(fitting(abi.events[2].topic.unwrap()), ["Named"]);
    assert_eq!(fitting([1; 32].into()), ["Any"]);
    assert_eq!(fitting([0; 32].into()), ["Any", "Who"]);
}
