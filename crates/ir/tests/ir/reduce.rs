use looplift_ir::reduce::reduce;
use looplift_ir::{Module, Opcode, text};

#[test]
fn only_what_has_the_property_is_left() {
    let module = text::parse(include_str!("../syntax.clif")).unwrap();
    let mut has_atomic = |module: &Module| {
        module.functions.iter().any(|func| func.all_insts().any(|inst| func[inst].opcode == Opcode::AtomicRmw))
    };
    let reduced = reduce(module, &["odd name"], &mut has_atomic);
    assert!(has_atomic(&reduced) && reduced.data.is_empty());
    let [func] = &reduced.functions[..] else { panic!("{reduced}") };
    assert!(func.layout.len() == 1 && func.all_insts().count() <= 4 && func.callees.is_empty(), "{func}");
}
