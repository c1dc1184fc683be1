// Rust's standard library imports ProcessPrng from bcryptprimitives.dll, which Wine 8.0 lacks. This is a substitute.

#include <windows.h>

BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG size);

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T size) { return SystemFunction036(buffer, size); }
