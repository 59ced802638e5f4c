// Naive search, with a flag for ignoring case.
#include "kernel.h"

KERNEL int kernel(const char *text, int n, const char *word, int length, int fold) {
  int found = 0;
  for (int i = 0; i + length <= n; i++) {
    int j = 0;
    for (; j < length; j++) {
      char a = text[i + j], b = word[j];
      if (fold) a |= 32, b |= 32;
      if (a != b) break;
    }
    found += j == length;
  }
  return found;
}

#ifdef DRIVER
SIZES(60, 1500)
void run(int n) {
  char *text = RANGED(char, n, 'a', 'c'), *word = RANGED(char, 5, 'a', 'c');
  int found;
  TIMED(found = kernel(text, n, word, 5, n & 4));
  observe(found);
}
#endif
