# pip installs the package, from pyproject.toml at the top.
EXTRA_DIST += pyproject.toml \
	bindings/python/gpucoll/__init__.py \
	bindings/python/gpucoll/_arrays.py \
	bindings/python/gpucoll/_call.py \
	bindings/python/gpucoll/_communicator.py \
	bindings/python/gpucoll/_create.py \
	bindings/python/gpucoll/_dlpack.py \
	bindings/python/gpucoll/_errors.py \
	bindings/python/gpucoll/_exact.py \
	bindings/python/gpucoll/_group.py \
	bindings/python/gpucoll/_layout.py \
	bindings/python/gpucoll/_library.py \
	bindings/python/gpucoll/_request.py \
	bindings/python/gpucoll/_sites.py \
	bindings/python/gpucoll/_streams.py \
	bindings/python/gpucoll/_torch.py \
	bindings/python/gpucoll/py.typed
