/* Times the C interface of libspirv.h within one process. Link it to SPIRV-Tools or to Spirula; library.sh does both.
 * Prints a line for each module: the best microseconds of -O, validating, disassembling and assembling. */
#define _POSIX_C_SOURCE 200809L
#include <spirv-tools/libspirv.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { RUNS = 5, MAX_WORDS = 1 << 22 };

static spv_context context;
static uint32_t words[MAX_WORDS];
static size_t count;
static spv_text text;

static int optimize(void) {
  spv_optimizer_t *optimizer = spvOptimizerCreate(SPV_ENV_UNIVERSAL_1_6);
  spv_optimizer_options options = spvOptimizerOptionsCreate();
  spv_binary result = NULL;
  spvOptimizerRegisterPerformancePasses(optimizer);
  spv_result_t status = spvOptimizerRun(optimizer, words, count, &result, options);
  spvBinaryDestroy(result);
  spvOptimizerOptionsDestroy(options);
  spvOptimizerDestroy(optimizer);
  return status;
}

static int validate(void) { return spvValidateBinary(context, words, count, NULL); }

static int disassemble(void) {
  spvTextDestroy(text);
  return spvBinaryToText(context, words, count, SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES, &text, NULL);
}

static int assemble(void) {
  spv_binary result = NULL;
  spv_result_t status = spvTextToBinary(context, text->str, text->length, &result, NULL);
  spvBinaryDestroy(result);
  return status;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static double best(int (*job)(void)) {
  double least = 1e300;
  for (int run = 0; run < RUNS; run++) {
    double start = now();
    if (job()) exit(2);
    double time = now() - start;
    if (time < least) least = time;
  }
  return least;
}

int main(int argc, char **argv) {
  context = spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
  for (int at = 1; at < argc; at++) {
    FILE *file = fopen(argv[at], "rb");
    if (!file) return perror(argv[at]), 1;
    count = fread(words, sizeof *words, MAX_WORDS, file);
    fclose(file);
    int (*jobs[])(void) = {optimize, validate, disassemble, assemble};
    for (int job = 0; job < 4; job++) printf("%.1f%c", best(jobs[job]), job < 3 ? ' ' : '\n');
  }
}
