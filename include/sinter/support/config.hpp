#pragma once

// Marks every definition in an .ipp file. Declarations in .hpp files carry no mark.
#ifdef SINTER_SEPARATE_COMPILATION
#define SINTER_DECL
#else
#define SINTER_DECL inline
#endif
