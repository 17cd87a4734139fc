use super::*;

fn plan(kind: RequisiteKind, index: usize) -> Plan {
    let first = LowState {
        state: "file".into(),
        function: "managed".into(),
        id: "i".into(),
        name: "/n".into(),
        sls: "s".into(),
        env: "base".into(),
        arguments: Map(vec![("mode".into(), 644.into())]),
        files: vec![File { source: "u".into(), hash: [b'h'; 32], size: 3, ..File::default() }],
        ..LowState::default()
    };
    let requisites = vec![Requisite { kind, index, turn: 0 }];
    Plan {
        states: vec![
            first,
            LowState { requisites, error: Some("e".into()), ..LowState::default() },
        ],
    }
}

const GOLDEN: &[u8] = b"\x92\x01\x92\
    \x9a\xa4file\xa7managed\xa1i\xa2/n\xa1s\xa4base\x81\xa4mode\xcd\x02\x84\x90\
    \x91\x95\xa1u\xa0\xc4\x20hhhhhhhhhhhhhhhhhhhhhhhhhhhhhhhh\x03\x00\xc0\
    \x9a\xa0\xa0\xa0\xa0\xa0\xa0\x80\x91\x92\x02\x00\x90\xa1e";

#[test]
fn a_plan_has_golden_bytes() {
    let plan = plan(RequisiteKind::Watch, 0);
    assert_eq!(plan.encode(), GOLDEN);
    assert_eq!(plan.states[0].tag(), "file_|-i_|-/n_|-managed");
    assert_eq!(Plan::decode(GOLDEN), Ok(plan));
    for (number, (kind, _)) in RequisiteKind::ALL.into_iter().enumerate() {
        assert_eq!(kind as usize, number);
    }
}

#[test]
fn what_version_2_added_has_golden_bytes() {
    let check = LowState { role: Role::Check, has_slots: true, ..LowState::default() };
    let requisites = [(RequisiteKind::Prereq, 0), (RequisiteKind::Listen, 5)]
        .map(|(kind, turn)| Requisite { kind, index: 0, turn })
        .into();
    let (role, deferred) = (Role::Checked(0), Some([b'd'; 32]));
    let checked = LowState { requisites, role, deferred, ..LowState::default() };
    let mut plan = Plan { states: vec![check, checked] };
    let golden = b"\x92\x02\x92\x9d\xa0\xa0\xa0\xa0\xa0\xa0\x80\x90\x90\xc0\xc3\xc0\xc3\
        \x9d\xa0\xa0\xa0\xa0\xa0\xa0\x80\x92\x92\x0a\x00\x93\x09\x00\x05\x90\xc0\
        \x00\xc4\x20dddddddddddddddddddddddddddddddd\xc2";
    assert_eq!(plan.encode(), golden);
    assert_eq!(Plan::decode(golden).as_ref(), Ok(&plan));

    plan.states[1].role = Role::Checked(1);
    assert_eq!(Plan::decode(&plan.encode()), Err(Error::Malformed));
}

#[test]
fn only_a_listener_may_point_forwards() {
    let decode = |kind, index| Plan::decode(&plan(kind, index).encode()).err();
    assert_eq!(decode(RequisiteKind::Require, 1), Some(Error::Malformed));
    assert_eq!(decode(RequisiteKind::Listen, 1), None);
    assert_eq!(decode(RequisiteKind::Listen, 2), Some(Error::Malformed));
}

#[test]
fn a_cut_plan_and_a_later_version_are_refused() {
    for len in 0..GOLDEN.len() {
        assert_eq!(Plan::decode(&GOLDEN[..len]), Err(Error::Malformed));
    }
    assert_eq!(Plan::decode(b"\x92\x03\x90"), Err(Error::TooNew));
}
