//! Functions of random signatures, called from clang's code into ours and from ours into clang's.

use std::fmt::Write;

use fastrand::Rng;

use crate::toolchain::{Bench, HEXAGON, M3, M55, Platform};

const FUNCTIONS: usize = 40;
const SCALARS: &[&str] =
    &["_Bool", "signed char", "unsigned char", "short", "unsigned short", "int", "long long", "float", "double"];
/// What the default promotions leave of any scalar.
const PROMOTED: &[&str] = &["int", "long long", "double"];

/// A C type, with the suffix that reaches each scalar in it and that scalar's type.
#[derive(Clone)]
struct CType {
    name: String,
    leaves: Vec<(String, &'static str)>,
}

/// The text of two files that share their declarations.
struct Generator {
    rng: Rng,
    /// Whether structs must be whole words. On Hexagon, clang's variadic calls disagree with its `va_arg` otherwise.
    only_words: bool,
    declarations: String,
    callees: String,
    callers: String,
}

impl Generator {
    fn scalar(&mut self, names: &[&'static str]) -> CType {
        let name = names[self.rng.usize(..names.len())];
        CType { name: name.into(), leaves: vec![(String::new(), name)] }
    }

    fn any_type(&mut self, scalars: &[&'static str]) -> CType {
        if self.rng.u8(..3) > 0 {
            return self.scalar(scalars);
        }
        let members: &[&str] = [SCALARS, SCALARS, &["float"], &["double"], &["signed char"]][self.rng.usize(..5)];
        let members = if self.only_words { PROMOTED } else { members };
        let (name, mut leaves, mut fields) =
            (format!("struct s{}", self.declarations.len()), Vec::new(), String::new());
        for field in 0..self.rng.usize(1..5) {
            let ty = members[self.rng.usize(..members.len())];
            let length = [1, 1, 1, 1, 1, 1, 2, 3, 19][self.rng.usize(..9)];
            write!(fields, "{ty} f{field}[{length}]; ").unwrap();
            leaves.extend((0..length).map(|index| (format!(".f{field}[{index}]"), ty)));
        }
        let attribute =
            ["__attribute__((packed))", "__attribute__((aligned(8)))"].get(self.rng.usize(..10)).unwrap_or(&"");
        writeln!(self.declarations, "{name} {{ {fields}}} {attribute};").unwrap();
        CType { name, leaves }
    }

    /// Statements that define `variable` with random contents, and an expression that is true if it has others.
    fn value(&mut self, ty: &CType, variable: &str) -> (String, String) {
        let (mut definition, mut differs) = (format!("{} {variable}; ", ty.name), "0".to_string());
        for (path, scalar) in &ty.leaves {
            let number = format!("({scalar}){}ll", self.rng.i64(..) >> 1);
            write!(definition, "{variable}{path} = {number}; ").unwrap();
            write!(differs, " | {variable}{path} != {number}").unwrap();
        }
        (definition, differs)
    }

    /// Adds a callee that checks its arguments, and a caller that checks the result.
    fn function(&mut self, number: usize, platform: Platform) {
        let is_variadic = self.rng.u8(..4) == 0;
        self.only_words = is_variadic && platform.cpu == HEXAGON.cpu;
        let scalars = if self.rng.u8(..4) == 0 { &["float", "double", "double"] } else { SCALARS };
        let mut types: Vec<_> = (0..self.rng.usize(1..12)).map(|_| self.any_type(scalars)).collect();
        let named = types.len();
        if is_variadic {
            types.extend((0..self.rng.usize(1..6)).map(|_| self.any_type(PROMOTED)));
        }
        let result = self.any_type(scalars);
        let (mut params, mut fetch, mut checks, mut setup) = (Vec::new(), String::new(), String::new(), String::new());
        for (index, ty) in types.iter().enumerate() {
            let (definition, differs) = self.value(ty, &format!("a{index}"));
            setup += &definition;
            write!(checks, "if ({differs}) wrong = {}; ", number * 100 + index).unwrap();
            if index < named {
                params.push(format!("{} a{index}", ty.name));
            } else {
                write!(fetch, "{0} a{index} = va_arg(list, {0}); ", ty.name).unwrap();
            }
        }
        if types.len() > named {
            params.push("...".into());
            fetch = format!("va_list list; va_start(list, a{}); {fetch}va_end(list); ", named - 1);
        }
        let header = format!("{} f{number}({})", result.name, params.join(", "));
        let (definition, differs) = self.value(&result, "r");
        let args = Vec::from_iter((0..types.len()).map(|index| format!("a{index}"))).join(", ");
        writeln!(self.declarations, "{header};").unwrap();
        writeln!(self.callees, "{header} {{ {fetch}{checks}{definition}return r; }}").unwrap();
        let call = format!("{} r = f{number}({args}); if ({differs}) wrong = {};", result.name, number * 100 + 99);
        writeln!(self.callers, "{{ {setup}{call} }}").unwrap();
    }
}

/// A failure's number is a hundred times the function's, plus the argument's or 99 for the result.
fn check(platform: Platform) {
    let mut bench = Bench::new(platform);
    for seed in 0..crate::amount(1, 12) {
        let declarations = "#include <stdarg.h>\nextern int wrong;\n".into();
        let mut it = Generator {
            rng: Rng::with_seed(seed as u64),
            only_words: false,
            declarations,
            callees: String::new(),
            callers: String::new(),
        };
        (1..=FUNCTIONS).for_each(|number| it.function(number, platform));
        let callees = bench.write("callees.c", &format!("{}{}", it.declarations, it.callees));
        let callers = format!("{}int wrong;\nint entry(void) {{\n{}return wrong;\n}}\n", it.declarations, it.callers);
        let callers = bench.write("callers.c", &callers);
        for (side, ours, theirs) in [("callees", &callees, &callers), ("callers", &callers, &callees)] {
            let (ours, theirs) =
                (bench.clang(ours, "-O1 -S -emit-llvm", "ours.ll"), bench.clang(theirs, "-O1 -c", "theirs.o"));
            for level in ["-O0", "-O2"] {
                let entry =
                    bench.looplift(&ours, level).and_then(|object| bench.load_with_runtime(&[object, theirs.clone()]));
                let outcome = entry.and_then(|entry| bench.call(entry, [0; 4]));
                assert!(
                    outcome == Ok(0),
                    "{}",
                    bench.keep(&ours, &format!("{side}{seed}"), &format!("at {level}: {outcome:?}"))
                );
            }
        }
    }
}

#[test]
fn aapcs() {
    check(M3);
}

#[test]
fn aapcs_vfp() {
    check(M55);
}

#[test]
fn hexagon() {
    check(HEXAGON);
}
