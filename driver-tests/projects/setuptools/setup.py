from setuptools import Extension, setup

setup(name="shift", py_modules=[], ext_modules=[Extension("shift", ["shift.c"], extra_compile_args=["-O2"])])
