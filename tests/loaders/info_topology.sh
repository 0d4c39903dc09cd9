#!/bin/bash
# gpucoll-info --topology puts each GPU and NIC under the memory and the cores that it is near.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
info=$top_builddir/launcher/gpucoll-info

# A driver's NVML would list its own GPUs in place of the file's.
library driver/libnvidia-ml.so.1 fake_cuda.c
export LD_LIBRARY_PATH=$work/driver$mpi_path HWLOC_XMLFILE=$here/machine.xml

run "$info" --topology
says_only 'Machine, of which this process may use CPUs 0-3' \
    '|- Package 0' \
    '|  |- NUMA node 0, 1.5 GiB' \
    '|  |- 2 cores, CPUs 0-1' \
    '|  `- PCI switch' \
    '|     |- GPU 0000:01:00.0, Model A' \
    '|     `- NIC mlx5_0' \
    '`- Package 1' \
    '   |- NUMA node 1, 24 GiB' \
    '   |- 2 cores, CPUs 2-3' \
    '   `- GPU 0000:80:00.0, Model B'
run GPUCOLL_DEVICE=none "$info" --topology --json
holds 'topology["gpus"][1] == {"name": "Model B", "pci": "0000:80:00.0", "cpus": "2-3", "numa": [1]}' \
    'topology["nics"] == [{"name": "mlx5_0", "cpus": "0-1", "numa": [0]}]' \
    'topology["numa"][0] == {"node": 0, "bytes": 3 << 29, "cpus": "0-1"}'

# In a virtual machine, the PCI tree may lack a GPU that the driver has.
run "LD_LIBRARY_PATH=$top_builddir/tests/mock/lib$mpi_path" MOCK_GPUS=2 "$info" --topology
says $'\n|- GPU 0000:1a:00.0, Mock GPU\n`- GPU 0000:1c:00.0, Mock GPU'
