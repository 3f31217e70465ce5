# Defines sinter::dependencies, or else says why not in sinter_NOT_FOUND_MESSAGE. It is installed
# too, so that a package finds CUDA and Boost on the machine that uses it.
function(sinter_find_dependencies)
  if(TARGET sinter::dependencies)
    return()
  endif()
  find_package(Threads QUIET)
  find_path(SINTER_BOOST_INCLUDE boost/hana.hpp HINTS ${Boost_ROOT} ${BOOST_ROOT}
            PATH_SUFFIXES include)

  # The toolkit that the rest of the project uses comes first. The arguments come last.
  set(roots ${SINTER_CUDA_ROOT} ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT}
            ${CUDAToolkit_TARGET_DIR} ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}
            $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
  find_path(SINTER_CUDA_INCLUDE nvrtc.h HINTS ${roots} PATHS ${ARGN} PATH_SUFFIXES include)
  # The library must be of the same toolkit as the header.
  get_filename_component(toolkit "${SINTER_CUDA_INCLUDE}" DIRECTORY)
  find_library(SINTER_NVRTC NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12 NAMES_PER_DIR
               HINTS ${toolkit} ${roots} PATHS ${ARGN} PATH_SUFFIXES lib64 lib)

  if(NOT SINTER_CUDA_INCLUDE OR NOT SINTER_NVRTC)
    set(missing "NVRTC of CUDA 12 or 13; set SINTER_CUDA_ROOT to the toolkit's folder")
  elseif(NOT SINTER_BOOST_INCLUDE)
    set(missing "Boost's headers; install them, or set SINTER_BOOST_INCLUDE to their folder")
  elseif(NOT Threads_FOUND)
    set(missing "a thread library, and CXX among the project's languages")
  else()
    add_library(sinter::dependencies INTERFACE IMPORTED)
    target_include_directories(sinter::dependencies
                               INTERFACE ${SINTER_CUDA_INCLUDE} ${SINTER_BOOST_INCLUDE})
    target_link_libraries(sinter::dependencies
                          INTERFACE ${SINTER_NVRTC} Threads::Threads ${CMAKE_DL_LIBS})
    return()
  endif()
  set(sinter_NOT_FOUND_MESSAGE "sinter needs ${missing}" PARENT_SCOPE)
endfunction()
