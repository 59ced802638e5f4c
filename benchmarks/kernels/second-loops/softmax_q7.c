// A softmax with powers of two in place of exponentials.
#include "kernel.h"

KERNEL void kernel(const int8_t *logits, int n, int8_t *out) {
  int32_t base = -128, sum = 1;
  for (int i = 0; i < n; i++)
    if (logits[i] > base) base = logits[i];
  base -= 8;
  for (int i = 0; i < n; i++) sum += 1 << clamp(logits[i] - base, 0, 7);
  int32_t scale = (1 << 20) / sum;
  for (int i = 0; i < n; i++) out[i] = clamp(scale >> clamp(13 + base - logits[i], 0, 31), -128, 127);
}

#ifdef DRIVER
SIZES(50, 1000)
void run(int n) {
  int8_t *logits = ARRAY(int8_t, n), *out = ARRAY(int8_t, n);
  TIMED(kernel(logits, n, out));
}
#endif
