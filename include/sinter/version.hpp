// The one place that states sinter's version. CMakeLists.txt reads it.
#pragma once

#define SINTER_VERSION_MAJOR 0
#define SINTER_VERSION_MINOR 1
#define SINTER_VERSION_PATCH 0

/// For comparisons: 1.2.3 is 10203.
#define SINTER_VERSION \
  (SINTER_VERSION_MAJOR * 10000 + SINTER_VERSION_MINOR * 100 + SINTER_VERSION_PATCH)
