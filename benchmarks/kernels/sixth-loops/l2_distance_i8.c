// The squared distance from one vector to each of several.
#include "kernel.h"

KERNEL void kernel(const int8_t *restrict q, const int8_t *restrict db, int32_t *restrict out, int count, int dim) {
  for (int v = 0; v < count; v++) {
    int32_t sum = 0;
    for (int d = 0; d < dim; d++) {
      int e = q[d] - db[v * dim + d];
      sum += e * e;
    }
    out[v] = sum;
  }
}

#ifdef DRIVER
SIZES(48, 256)
void run(int n) {
  int8_t *q = ARRAY(int8_t, n), *db = ARRAY(int8_t, 13 * n);
  int32_t *out = ARRAY(int32_t, 13);
  TIMED(kernel(q, db, out, 13, n));
}
#endif
