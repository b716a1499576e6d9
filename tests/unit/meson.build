# One program for each layer. A layer's meson.build sets `sources`.
foreach layer : ['base', 'config', 'lifecycle', 'host', 'provision', 'relay', 'control', 'session']
  sources = []
  subdir(layer)
  if sources.length() > 0
    program = executable(
      layer + '-test',
      sources,
      include_directories: '..',
      dependencies: [layers, gtest, gmock, rapidcheck],
    )
    test(layer, program, protocol: 'gtest', timeout: 300)
  endif
endforeach
