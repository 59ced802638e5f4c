// Counts words, numbers and quoted strings with an explicit state.
#include "kernel.h"

enum state { SPACE, WORD, NUMBER, STRING };
KERNEL int kernel(const char *text, int n) {
  enum state state = SPACE;
  int words = 0, numbers = 0, longest = 0, length = 0;
  for (const char *end = text + n; text != end; text++) {
    char c = *text;
    switch (state) {
    case SPACE:
      if (c == '"') state = STRING, length = 0;
      else if (c >= '0' && c <= '9') state = NUMBER, numbers++;
      else if (c >= 'A') state = WORD, words++;
      break;
    case WORD: if (c < '0') state = SPACE; break;
    case NUMBER: if (c != '.' && (c < '0' || c > '9')) state = SPACE; break;
    case STRING:
      if (c == '"') state = SPACE;
      else if (++length > longest) longest = length;
    }
  }
  return words + 1000 * numbers + 100000 * longest;
}

#ifdef DRIVER
SIZES(60, 2000)
void run(int n) {
  char *text = RANGED(char, n, ' ', 'Z');
  int result;
  TIMED(result = kernel(text, n));
  observe(result);
}
#endif
