// Builds a FIR filter, specializes it for 8 taps and aligned output, and writes its machine code.
//
//   cargo build --release -p looplift-capi
//   cc crates/capi/examples/fir.c -Icrates/capi/include target/release/liblooplift_capi.a -lm -o fir
//   ./fir cortex-m55 0x20000000 fir.bin

#include <stdio.h>
#include <stdlib.h>

#include "looplift.h"

static LoopliftModule *m;

static LoopliftValue number(int n) { return looplift_constant(m, "i32", n); }

static LoopliftValue binary(const char *opcode, LoopliftValue x, LoopliftValue y) {
  return looplift_op(m, opcode, (LoopliftValue[]){x, y}, 2);
}

static LoopliftValue element(LoopliftValue array, LoopliftValue index) {
  return binary("iadd", array, binary("imul", index, number(2)));
}

static LoopliftValue load(LoopliftValue array, LoopliftValue index, uint16_t scope) {
  LoopliftAccess access = {.align = 2, .scope = scope};
  return looplift_convert(m, "sextend", "i32", looplift_load(m, "i16", element(array, index), 0, access));
}

typedef struct {
  LoopliftVariable counter;
  LoopliftValue index;
  LoopliftBlock test, after;
} Loop;

// for (index = 0; index < count; index++) {
static Loop begin_loop(LoopliftValue count) {
  Loop loop = {.counter = looplift_declare_var(m, "i32")};
  loop.test = looplift_create_block(m);
  LoopliftBlock body = looplift_create_block(m);
  loop.after = looplift_create_block(m);
  looplift_def_var(m, loop.counter, number(0));
  looplift_jump(m, loop.test);
  looplift_switch_to_block(m, loop.test);
  loop.index = looplift_use_var(m, loop.counter);
  looplift_brif(m, looplift_compare(m, "slt", loop.index, count), body, loop.after);
  looplift_switch_to_block(m, body);
  return loop;
}

// }
static void end_loop(Loop loop) {
  looplift_def_var(m, loop.counter, binary("iadd", loop.index, number(1)));
  looplift_jump(m, loop.test);
  looplift_switch_to_block(m, loop.after);
}

// void fir(int16_t *restrict out, const int16_t *in, const int16_t *weights, int n, int taps)
enum { OUT, IN, WEIGHTS, N, TAPS };

static void build_fir(void) {
  looplift_begin_function(m, "fir", "i32, i32, i32, i32, i32", "");
  LoopliftVariable sum = looplift_declare_var(m, "i32");
  Loop sample = begin_loop(N);
  looplift_def_var(m, sum, number(0));
  Loop tap = begin_loop(TAPS);
  LoopliftValue x = load(IN, binary("iadd", sample.index, tap.index), 1), weight = load(WEIGHTS, tap.index, 1);
  looplift_def_var(m, sum, binary("iadd", looplift_use_var(m, sum), binary("imul", x, weight)));
  end_loop(tap);
  LoopliftValue scaled = looplift_convert(m, "ireduce", "i16", binary("sshr", looplift_use_var(m, sum), number(15)));
  looplift_store(m, scaled, element(OUT, sample.index), 0, (LoopliftAccess){.align = 2, .scope = 2});
  end_loop(sample);
  looplift_return(m, NULL, 0);
  looplift_end_function(m);
}

int main(int argc, char **argv) {
  if (argc != 4) return fprintf(stderr, "usage: fir TARGET ADDRESS FILE\n"), 2;
  m = looplift_module_new(argv[1]);
  build_fir();
  LoopliftKnown known[] = {{.argument = TAPS, .value = 8}, {.argument = OUT, .multiple_of = 128}};
  looplift_specialize(m, "fir", "fir8", known, 2);
  LoopliftBytes code = looplift_emit_code(m, "-O2", strtoul(argv[2], NULL, 0), NULL, 0);
  uint32_t entry = looplift_address(m, "fir8");
  if (looplift_error(m)) return fprintf(stderr, "error: %s\n", looplift_error(m)), 1;

  FILE *file = fopen(argv[3], "wb");
  if (!file || fwrite(code.data, 1, code.size, file) != code.size || fclose(file)) return perror(argv[3]), 1;
  printf("fir8 is at %u\n", entry);
  looplift_module_free(m);
}
