/* The C interface of looplift. Generated; `LOOPLIFT_BLESS=1 cargo test -p looplift-capi` writes it. */

#ifndef LOOPLIFT_H
#define LOOPLIFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Functions and data for one target, and the results of compiling them.
typedef struct LoopliftModule LoopliftModule;

// A block of the function being built.
typedef uint32_t LoopliftBlock;

// A variable of the function being built.
typedef uint32_t LoopliftVariable;

// A value of the function being built.
typedef uint32_t LoopliftValue;

// What is promised of a load or store. All zeros promise nothing.
typedef struct LoopliftAccess {
  // If not 0, the access does not trap, and its address is a multiple of this.
  uint32_t align;
  // Accesses whose scopes differ, and are not 0, touch different bytes, as with `restrict`.
  uint16_t scope;
} LoopliftAccess;

// What is known of an argument.
typedef struct LoopliftKnown {
  // Its position, from 0.
  uint32_t argument;
  // If not 0, a power of two that it is a multiple of.
  uint32_t multiple_of;
  // Otherwise its bits; the new function then does not take it.
  int64_t value;
} LoopliftKnown;

// Bytes that belong to a module until its next compile. On failure `data` is null.
typedef struct LoopliftBytes {
  // The first byte. A zero byte follows the last.
  const uint8_t *data;
  // The number of bytes.
  size_t size;
} LoopliftBytes;

// A function or data of the host.
typedef struct LoopliftImport {
  // Its symbol.
  const char *name;
  // What a pointer to it holds.
  uint32_t address;
} LoopliftImport;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes an empty module for a target, such as "cortex-m55", "hexagonv66 +hvx" or
// "thumbv7em-none-eabi cortex-m4". It is never null; a bad target shows in `looplift_error`.
struct LoopliftModule *looplift_module_new(const char *target);

// Frees a module, and all that it has handed out.
void looplift_module_free(struct LoopliftModule *module);

// The message of the first call that failed, or null if none has.
const char *looplift_error(const struct LoopliftModule *module);

// Forgets the error, and any function that was being built, so that the module can be used again.
void looplift_clear_error(struct LoopliftModule *module);

// Adds the functions and data of a text in looplift's IR.
bool looplift_parse(struct LoopliftModule *module, const char *text);

// Starts a function in its entry block. `params` and `returns` list types, as "i32, f32" does.
// Its parameters are the values from 0 on.
void looplift_begin_function(struct LoopliftModule *module, const char *name, const char *params, const char *returns);

// Checks the function, and adds it to the module.
bool looplift_end_function(struct LoopliftModule *module);

// Makes an empty block.
LoopliftBlock looplift_create_block(struct LoopliftModule *module);

// Sends later instructions to the end of a block.
void looplift_switch_to_block(struct LoopliftModule *module, LoopliftBlock block);

// Makes a variable, which holds zero until it is assigned.
LoopliftVariable looplift_declare_var(struct LoopliftModule *module, const char *ty);

// Assigns a variable.
void looplift_def_var(struct LoopliftModule *module, LoopliftVariable variable, LoopliftValue x);

// What a variable holds here.
LoopliftValue looplift_use_var(struct LoopliftModule *module, LoopliftVariable variable);

// The constant of any type whose lanes have these bits.
LoopliftValue looplift_constant(struct LoopliftModule *module, const char *ty, int64_t bits);

// An operation on values alone whose type follows from theirs, such as "iadd", "select" or "fma".
LoopliftValue looplift_op(struct LoopliftModule *module,
                          const char *opcode,
                          const LoopliftValue *operands,
                          size_t count);

// A conversion to a type, such as "sextend", "fcvt_from_sint" or "splat".
LoopliftValue looplift_convert(struct LoopliftModule *module, const char *opcode, const char *ty, LoopliftValue x);

// Compares integers by a condition such as "slt", or floats by one such as "lt".
LoopliftValue looplift_compare(struct LoopliftModule *module, const char *condition, LoopliftValue x, LoopliftValue y);

// Loads a value from `address + offset`.
LoopliftValue looplift_load(struct LoopliftModule *module,
                            const char *ty,
                            LoopliftValue address,
                            int32_t offset,
                            struct LoopliftAccess access);

// Stores a value at `address + offset`.
void looplift_store(struct LoopliftModule *module,
                    LoopliftValue x,
                    LoopliftValue address,
                    int32_t offset,
                    struct LoopliftAccess access);

// Calls a function by name, and gives its result. `returns` is its type, or "" if it has none.
LoopliftValue looplift_call(struct LoopliftModule *module,
                            const char *name,
                            const char *returns,
                            const LoopliftValue *arguments,
                            size_t count);

// Ends the block with a jump.
void looplift_jump(struct LoopliftModule *module, LoopliftBlock to);

// Ends the block with a branch: to `then` if `x` is not zero.
void looplift_brif(struct LoopliftModule *module, LoopliftValue x, LoopliftBlock then, LoopliftBlock otherwise);

// Ends the block with a return.
void looplift_return(struct LoopliftModule *module, const LoopliftValue *values, size_t count);

// Adds a copy of the function `name`, called `new_name`, for arguments of which something is known.
bool looplift_specialize(struct LoopliftModule *module,
                         const char *name,
                         const char *new_name,
                         const struct LoopliftKnown *known,
                         size_t count);

// Compiles the module to a relocatable ELF object. `options` are those of the command line, apart
// by spaces: a level such as -O1, --bundle-helpers, --disable-pass=NAME, --pic, --explicit-traps,
// --stack-limit, --fuel and --context-register.
struct LoopliftBytes looplift_emit_object(struct LoopliftModule *module, const char *options);

// As `looplift_emit_object`, to assembly text.
struct LoopliftBytes looplift_emit_assembly(struct LoopliftModule *module, const char *options);

// Compiles and links the module, with its data and helper routines, to bytes that run once they
// are copied to `address`. `looplift_address` then says where each symbol is.
struct LoopliftBytes looplift_emit_code(struct LoopliftModule *module,
                                        const char *options,
                                        uint32_t address,
                                        const struct LoopliftImport *imports,
                                        size_t import_count);

// What a pointer to a symbol holds, in the code from the last `looplift_emit_code`.
uint32_t looplift_address(struct LoopliftModule *module, const char *name);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOOPLIFT_H */
