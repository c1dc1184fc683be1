// The functions that Spirula's C library has in addition to those of SPIRV-Tools.

#ifndef SPIRULA_H_
#define SPIRULA_H_

#include "spirv-tools/libspirv.h"

#ifdef __cplusplus
extern "C" {
#endif

// Describes the module in `words` as the JSON text of `spirula reflect --json`. On success, `*json` must be destroyed
// with spvTextDestroy. On failure, `*diagnostic` is set unless `diagnostic` is null.
spv_result_t spirulaReflect(const uint32_t* words, size_t word_count, spv_text* json, spv_diagnostic* diagnostic);

#ifdef __cplusplus
}
#endif

#endif  // SPIRULA_H_
