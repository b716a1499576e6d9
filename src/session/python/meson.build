# One text, in the form that __init__.py describes.
python_bundle = fs.read('__init__.py')
foreach module : [
  'events',
  'kernel',
  'snapshot',
  'tools',
  'tracebacks',
]
  python_bundle += '\f' + module + '\n' + fs.read(module + '.py')
endforeach

configure_file(input: embedded_template, output: 'bundle.h', configuration: {'NAME': 'python_bundle', 'TEXT': python_bundle})
