// Prints the reflection of the module on standard input, through spirula.h.

#include <spirula.h>
#include <stdio.h>

int main(void) {
  static uint32_t words[1 << 20];
  size_t word_count = fread(words, sizeof *words, sizeof words / sizeof *words, stdin);
  spv_text json = NULL;
  spv_diagnostic diagnostic = NULL;
  if (spirulaReflect(words, word_count, &json, &diagnostic) != SPV_SUCCESS) {
    spvDiagnosticPrint(diagnostic);
    spvDiagnosticDestroy(diagnostic);
    return 1;
  }
  fputs(json->str, stdout);
  spvTextDestroy(json);
  return 0;
}
