# One text, in the form that __init__.py describes.
python_bundle = fs.read('__init__.py')
foreach module : [
  'adapters',
  'by_value',
  'cells',
  'event_loop',
  'events',
  'figures',
  'forked',
  'generators',
  'hazards',
  'helpers',
  'hooks',
  'images',
  'interrupts',
  'kernel',
  'libraries',
  'magic_syntax',
  'magics',
  'pretty',
  'rendering',
  'snapshot',
  'survey',
  'template',
  'tools',
  'tracebacks',
  'workbench',
  'workers',
]
  python_bundle += '\f' + module + '\n' + fs.read(module + '.py')
endforeach

configure_file(input: embedded_template, output: 'bundle.h', configuration: {'NAME': 'python_bundle', 'TEXT': python_bundle})
