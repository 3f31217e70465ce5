# A user's project. use_package copies it out of the checkout, and chooses how it gets sinter.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(FROM_GIT)
  include(FetchContent)
  FetchContent_Declare(sinter GIT_REPOSITORY ${FROM_GIT} GIT_TAG release)
  FetchContent_MakeAvailable(sinter)
elseif(FROM_FOLDER)
  add_subdirectory(${FROM_FOLDER} sinter)
else()
  find_package(sinter ${VERSION} REQUIRED)
  find_package(sinter REQUIRED)  # A second search does no harm.
endif()

add_executable(header_only main.cpp)
target_link_libraries(header_only PRIVATE sinter::sinter)

if(TARGET sinter::compiled)
  add_executable(compiled main.cpp)
  target_link_libraries(compiled PRIVATE sinter::compiled)
endif()
