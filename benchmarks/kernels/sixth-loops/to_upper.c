// Changes the letters of a text in place.
#include "kernel.h"

KERNEL void kernel(char *s, int n) {
  for (int i = 0; i < n; i++)
    if (s[i] >= 'a' && s[i] <= 'z') s[i] -= 32;
}

#ifdef DRIVER
SIZES(80, 4000)
void run(int n) {
  char *s = RANGED(char, n, 32, 126);
  TIMED(kernel(s, n));
}
#endif
