// The sum of a packet in ones' complement.
#include "kernel.h"

KERNEL uint32_t kernel(const uint16_t *words, int n) {
  uint32_t sum = 0;
  while (n--) sum += *words++;
  while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum & 0xffff;
}

#ifdef DRIVER
SIZES(40, 750)
void run(int n) {
  uint16_t *words = ARRAY(uint16_t, n);
  uint32_t sum;
  TIMED(sum = kernel(words, n));
  observe(sum);
}
#endif
