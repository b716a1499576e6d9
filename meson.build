project(
  'sidecard',
  'cpp',
  version: '0.2.0',
  meson_version: '>= 1.0.0',
  # -O2, as in the packages. At -O3, GCC 12 warns falsely about std::string.
  default_options: ['cpp_std=gnu++20', 'warning_level=2', 'optimization=2', 'debug=false', 'b_pie=true', 'unity_size=64'],
)

fs = import('fs')
cpp = meson.get_compiler('cpp')

# Designated initializers leave out members on purpose.
add_project_arguments('-Wshadow=local', '-Wno-missing-field-initializers', language: 'cpp')

libsystemd = dependency('libsystemd', version: '>= 252')
sdbus = dependency('sdbus-c++', version: '>= 1.2')
toml = dependency('tomlplusplus')
fmt = dependency('fmt')
json = dependency('nlohmann_json')
cli11 = dependency('CLI11')
cpp.has_header('tl/expected.hpp', required: true)
gnutls = dependency('gnutls')

# Loading these takes longer than a whole `sidecard status`, so they are opened when first needed.
curl_headers = dependency('libcurl').partial_dependency(compile_args: true, includes: true)
crypto_headers = dependency('libcrypto').partial_dependency(compile_args: true, includes: true)
gnutls_headers = gnutls.partial_dependency(compile_args: true, includes: true)
microhttpd_headers = dependency('libmicrohttpd').partial_dependency(compile_args: true, includes: true)

subdir('src')
subdir('units')
subdir('docs')
subdir('completion')
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
