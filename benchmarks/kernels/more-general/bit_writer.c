// Packs fields of varying width through a struct.
#include "kernel.h"

struct writer { uint32_t bits, count, length; };
INLINE void put(struct writer *w, uint8_t *out, uint32_t value, uint32_t width) {
  w->bits |= value << w->count;
  for (w->count += width; w->count >= 8; w->count -= 8) out[w->length++] = w->bits, w->bits >>= 8;
}
KERNEL int kernel(const uint8_t *in, uint8_t *out, int n) {
  struct writer w = {0, 0, 0};
  for (int i = 0; i < n; i++) {
    if (in[i] < 64) put(&w, out, in[i] << 1, 7);
    else if (in[i] == in[i ? i - 1 : 0]) put(&w, out, 1, 2);
    else put(&w, out, in[i] << 2 | 3, 10);
  }
  return w.length;
}

#ifdef DRIVER
SIZES(30, 800)
void run(int n) {
  uint8_t *in = ARRAY(uint8_t, n), *out = ARRAY(uint8_t, 2 * n);
  int length;
  TIMED(length = kernel(in, out, n));
  observe(length);
}
#endif
