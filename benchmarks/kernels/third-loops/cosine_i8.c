// The three sums of the cosine between two embeddings.
#include "kernel.h"

KERNEL void kernel(const int8_t *a, const int8_t *b, unsigned n, int32_t *sums) {
  int32_t ab = 0, aa = 0, bb = 0;
  for (const int8_t *end = a + n; a != end; a++, b++) ab += *a * *b, aa += *a * *a, bb += *b * *b;
  sums[0] = ab, sums[1] = aa, sums[2] = bb;
}

#ifdef DRIVER
SIZES(96, 1536)
void run(int n) {
  int8_t *a = ARRAY(int8_t, n), *b = ARRAY(int8_t, n);
  int32_t *sums = ARRAY(int32_t, 3);
  TIMED(kernel(a, b, n, sums));
}
#endif
