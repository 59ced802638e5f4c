//! Calls of the C interface in any order, with any arguments that its contract allows.

#![expect(unsafe_code, reason = "the C interface takes pointers")]

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use looplift::ir::{FloatCC, Format, IntCC, Opcode, types};
use looplift_capi::*;

use crate::{Dice, TARGETS, robustness};

const TYPES: [&str; 12] = ["i32", "i32", "i32", "i32", "i32", "i8", "i64", "f32", "f64", "i16x8", "i8x128", "f32x4"];
const NAMES: [&str; 4] = ["f", "g", "gcd", "memcpy"];
const OPTIONS: [&str; 6] =
    ["", "-O0", "-Os --pic", "--bundle-helpers --fuel", "--stack-limit --context-register", "--disable-pass=simplify"];
const SOURCE: &str = "
function %gcd(i32, i32) -> i32 {
block0(v0: i32, v1: i32):
    jump block1(v0, v1)
block1(v2: i32, v3: i32):
    v4 = urem v2, v3
    brif v4, block1(v3, v4), block2
block2:
    return v3
}";

struct Caller<'a> {
    dice: &'a mut Dice,
    module: *mut LoopliftModule,
    /// How often, in percent, an argument is a bad one.
    mistakes: u32,
    /// Keeps the strings alive that were passed.
    strings: Vec<CString>,
    /// The numbers that the function being built has given out, by kind.
    values: Vec<u32>,
    blocks: Vec<u32>,
    variables: Vec<u32>,
}

/// Makes a series of calls, and panics if one reports an internal error. Tells whether a compile succeeded.
pub fn make_calls(dice: &mut Dice) -> bool {
    let (mistakes, (strings, values, blocks, variables)) = (dice.pick(&[0, 0, 1, 10]), Default::default());
    let mut caller = Caller { dice, module: ptr::null_mut(), mistakes, strings, values, blocks, variables };
    // SAFETY: each string is null or ends in zero, each array is as long as its count, and the module is freed last.
    unsafe {
        caller.module = looplift_module_new(caller.string(&TARGETS));
        for _ in 0..caller.dice.between(1, 4) {
            caller.define();
            caller.recover();
        }
        let is_compiled = caller.compile();
        caller.recover();
        looplift_module_free(caller.module);
        is_compiled
    }
}

/// The methods that are `unsafe` need `module` to be live.
impl Caller<'_> {
    fn string(&mut self, choices: &[&str]) -> *const c_char {
        let mut bytes = Vec::from(self.dice.pick(choices));
        if self.dice.chance(self.mistakes) {
            if self.dice.chance(20) {
                return ptr::null();
            }
            bytes = robustness::mutate(&bytes, self.dice);
            bytes.retain(|&byte| byte != 0);
        }
        self.strings.push_mut(CString::new(bytes).expect("it has no zero")).as_ptr()
    }

    fn number(&mut self, of: fn(&Self) -> &Vec<u32>) -> u32 {
        let known = of(self).clone();
        if known.is_empty() || self.dice.chance(self.mistakes) {
            self.dice.lane(types::I32) as u32
        } else {
            self.dice.pick(&known)
        }
    }

    fn value(&mut self) -> u32 {
        self.number(|it| &it.values)
    }

    fn block(&mut self) -> u32 {
        self.number(|it| &it.blocks)
    }

    fn opcode(&mut self, format: Format) -> *const c_char {
        let suitable = Opcode::ALL.iter().filter(|opcode| opcode.format() == format);
        self.string(&suitable.map(|opcode| opcode.name()).collect::<Vec<_>>())
    }

    /// Looks at the error, if there is one, and clears it.
    unsafe fn recover(&mut self) {
        // SAFETY: the module is live, and a message ends in zero.
        unsafe {
            let message = looplift_error(self.module).as_ref().map(|first| CStr::from_ptr(first).to_string_lossy());
            assert!(!message.as_ref().is_some_and(|message| message.contains("internal error")), "{message:?}");
            looplift_clear_error(self.module);
        }
    }

    unsafe fn define(&mut self) {
        let module = self.module;
        // SAFETY: the module is live, and `known` has one element.
        unsafe {
            match self.dice.below(8) {
                0 => _ = looplift_parse(module, self.string(&[SOURCE])),
                1 => {
                    let (argument, multiple_of) = (self.dice.below(4), self.dice.pick(&[0, 0, 3, 16, 1 << 31]));
                    let known = LoopliftKnown { argument, multiple_of, value: self.dice.lane(types::I64) };
                    looplift_specialize(module, self.string(&NAMES), self.string(&NAMES), &known, 1);
                }
                _ => self.build(),
            }
        }
    }

    unsafe fn build(&mut self) {
        let module = self.module;
        // SAFETY: the module is live, and `return` gets one value.
        unsafe {
            let params = self.string(&["i32, i32", "i32, i32", "i32, i32, f32", "i32 i64"]);
            looplift_begin_function(module, self.string(&NAMES), params, self.string(&["i32"]));
            self.blocks = (0..self.dice.below(4)).map(|_| looplift_create_block(module)).collect();
            self.variables = vec![looplift_declare_var(module, self.string(&TYPES[..6]))];
            for block in [0].into_iter().chain(self.blocks.clone()) {
                let is_astray = self.dice.chance(self.mistakes);
                looplift_switch_to_block(module, if is_astray { self.block() } else { block });
                self.values = vec![0, 1];
                (0..self.dice.below(4)).for_each(|_| self.instruction());
                for _ in 0..1 + u32::from(self.dice.chance(self.mistakes)) {
                    match self.dice.below(if self.blocks.is_empty() { 1 } else { 3 }) {
                        0 => looplift_return(module, &self.value(), 1),
                        1 => looplift_jump(module, self.block()),
                        _ => looplift_brif(module, self.value(), self.block(), self.block()),
                    }
                }
                if self.dice.chance(self.mistakes) {
                    self.instruction();
                }
            }
            looplift_end_function(module);
        }
    }

    unsafe fn instruction(&mut self) {
        let (module, operands) = (self.module, [(); 4].map(|()| self.value()));
        let ([x, y, ..], count) = (operands, self.dice.pick(&[1, 2, 2, 2, 3]));
        let (align, offset) = (self.dice.pick(&[0, 1, 4, 4, 3, 128, u32::MAX]), self.dice.lane(types::I32) as i32);
        let access = LoopliftAccess { align, scope: self.dice.pick(&[0, 1, 2, u16::MAX]) };
        // SAFETY: the module is live, and no count is more than the four operands.
        let result = unsafe {
            match self.dice.below(9) {
                0 => looplift_constant(module, self.string(&TYPES), self.dice.lane(types::I64)),
                1 => {
                    let opcode = self.opcode([Format::Unary, Format::Binary, Format::Ternary][count - 1]);
                    looplift_op(module, opcode, operands.as_ptr(), count)
                }
                2 => looplift_convert(module, self.opcode(Format::Convert), self.string(&TYPES), x),
                3 => {
                    let names = [self.dice.pick(IntCC::ALL).name(), self.dice.pick(FloatCC::ALL).name(), "eq"];
                    looplift_compare(module, self.string(&names), x, y)
                }
                4 => looplift_load(module, self.string(&TYPES), x, offset, access),
                5 => looplift_call(module, self.string(&NAMES), self.string(&["i32", "f32"]), operands.as_ptr(), count),
                6 => looplift_use_var(module, self.number(|it| &it.variables)),
                7 => return looplift_def_var(module, self.number(|it| &it.variables), x),
                _ => return looplift_store(module, x, y, offset, access),
            }
        };
        self.values.push(result);
    }

    unsafe fn compile(&mut self) -> bool {
        let (module, options) = (self.module, self.string(&OPTIONS));
        let [address, imported] = [(); 2].map(|()| self.dice.lane(types::I32) as u32);
        let import = LoopliftImport { name: self.string(&NAMES), address: imported };
        // SAFETY: the module is live, there is one import, and a zero follows the bytes that are handed out.
        unsafe {
            let bytes = match self.dice.below(3) {
                0 => looplift_emit_object(module, options),
                1 => looplift_emit_assembly(module, options),
                _ => looplift_emit_code(module, options, address, &import, self.dice.below(2) as usize),
            };
            assert_eq!(bytes.data.is_null(), !looplift_error(module).is_null());
            assert!(bytes.data.is_null() || *bytes.data.add(bytes.size) == 0);
            looplift_address(module, self.string(&NAMES));
            !bytes.data.is_null()
        }
    }
}
