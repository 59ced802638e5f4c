// Each mistake gives a message, and leaves the module usable.

#include <assert.h>
#include <string.h>

#include "looplift.h"

static LoopliftModule *m;

#define FAILS(calls, message) (calls, assert(looplift_error(m) && strstr(looplift_error(m), message)), looplift_clear_error(m))

static void begin(void) { looplift_begin_function(m, "f", "i32, f32", "i32"); }

int main(void) {
  assert(!looplift_parse(NULL, "") && looplift_error(NULL));
  m = looplift_module_new("cortex-m0");
  FAILS((void)0, "cortex-m3");
  FAILS(looplift_emit_object(m, ""), "no target");
  looplift_module_free(m);

  m = looplift_module_new("cortex-m4");
  FAILS(looplift_parse(m, NULL), "null");
  FAILS(looplift_parse(m, "function %f("), "1:");
  FAILS(looplift_jump(m, 0), "no function");
  FAILS((begin(), looplift_jump(m, 9)), "no block 9");
  FAILS((begin(), looplift_op(m, "iadd", (LoopliftValue[]){0, 77}, 2)), "no value 77");
  FAILS((begin(), looplift_op(m, "iadd", NULL, 0)), "not an opcode");
  FAILS((begin(), looplift_constant(m, "i7", 0)), "no type");
  FAILS((begin(), looplift_def_var(m, looplift_declare_var(m, "i32"), 1)), "as its variable is");
  FAILS((begin(), looplift_end_function(m)), "does not end");
  FAILS((begin(), looplift_return(m, (LoopliftValue[]){1}, 1), looplift_end_function(m)), "return");
  FAILS(looplift_emit_object(m, "--fast"), "no option");

  assert(looplift_parse(m, "function %g(i64) -> i64 {\nblock0(v0: i64):\nv1 = iconst.i64 99\nv2 = udiv v1, v0\nreturn v2\n}"));
  assert(memcmp(looplift_emit_object(m, "-O1 --bundle-helpers").data, "\177ELF", 4) == 0);
  assert(strstr((const char *)looplift_emit_assembly(m, "-Os --pic").data, "__aeabi_uldivmod"));
  assert(looplift_parse(m, "function %\".Lh\"() {\nblock0:\nreturn\n}"));
  FAILS(looplift_emit_assembly(m, ""), ".Lh");
  looplift_module_free(m);
}
