// The squared distances from a vector to those of a code book.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict x, const uint8_t *restrict book, uint32_t *restrict distance, int codes, int n) {
  for (int code = 0; code < codes; code++, book += n) {
    uint32_t sum = 0;
    for (int i = 0; i < n; i++) sum += (x[i] - book[i]) * (x[i] - book[i]);
    distance[code] = sum;
  }
}

#ifdef DRIVER
SIZES(40, 256)
void run(int n) {
  int codes = n == 256 ? 32 : n % 11;
  uint8_t *x = ARRAY(uint8_t, n), *book = ARRAY(uint8_t, codes * n);
  uint32_t *distance = ARRAY(uint32_t, codes);
  TIMED(kernel(x, book, distance, codes, n));
}
#endif
