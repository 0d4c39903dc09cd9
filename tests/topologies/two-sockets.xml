<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x0000ffff" complete_cpuset="0x0000ffff" nodeset="0x00000003" complete_nodeset="0x00000003" allowed_cpuset="0x0000ffff" allowed_nodeset="0x00000003">
    <object type="Package" os_index="0" cpuset="0x00000f0f" complete_cpuset="0x00000f0f" nodeset="0x00000001" complete_nodeset="0x00000001">
      <object type="NUMANode" os_index="0" cpuset="0x00000f0f" complete_cpuset="0x00000f0f" nodeset="0x00000001" complete_nodeset="0x00000001"/>
      <object type="Core" os_index="0" cpuset="0x00000101" complete_cpuset="0x00000101" nodeset="0x00000001" complete_nodeset="0x00000001">
        <object type="PU" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001"/>
        <object type="PU" os_index="8" cpuset="0x00000100" complete_cpuset="0x00000100" nodeset="0x00000001" complete_nodeset="0x00000001"/>
      </object>
      <object type="Core" os_index="1" cpuset="0x00000202" complete_cpuset="0x00000202" nodeset="0x00000001" complete_nodeset="0x00000001">
        <object type="PU" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001"/>
        <object type="PU" os_index="9" cpuset="0x00000200" complete_cpuset="0x00000200" nodeset="0x00000001" complete_nodeset="0x00000001"/>
      </object>
      <object type="Core" os_index="2" cpuset="0x00000404" complete_cpuset="0x00000404" nodeset="0x00000001" complete_nodeset="0x00000001">
        <object type="PU" os_index="2" cpuset="0x00000004" complete_cpuset="0x00000004" nodeset="0x00000001" complete_nodeset="0x00000001"/>
        <object type="PU" os_index="10" cpuset="0x00000400" complete_cpuset="0x00000400" nodeset="0x00000001" complete_nodeset="0x00000001"/>
      </object>
      <object type="Core" os_index="3" cpuset="0x00000808" complete_cpuset="0x00000808" nodeset="0x00000001" complete_nodeset="0x00000001">
        <object type="PU" os_index="3" cpuset="0x00000008" complete_cpuset="0x00000008" nodeset="0x00000001" complete_nodeset="0x00000001"/>
        <object type="PU" os_index="11" cpuset="0x00000800" complete_cpuset="0x00000800" nodeset="0x00000001" complete_nodeset="0x00000001"/>
      </object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[10-1f]">
        <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0302 [10de:2330] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:11:00.0" pci_type="0302 [10de:2330] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:12:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
          <object type="OSDev" name="nic0" osdev_type="3"/>
        </object>
        <object type="PCIDev" pci_busid="0000:13:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
          <object type="OSDev" name="nic1" osdev_type="3"/>
        </object>
        <object type="PCIDev" pci_busid="0000:14:00.0" pci_type="0680 [10de:1af1] [0000:0000] 00"/>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0x0000f0f0" complete_cpuset="0x0000f0f0" nodeset="0x00000002" complete_nodeset="0x00000002">
      <object type="NUMANode" os_index="1" cpuset="0x0000f0f0" complete_cpuset="0x0000f0f0" nodeset="0x00000002" complete_nodeset="0x00000002"/>
      <object type="Core" os_index="4" cpuset="0x00001010" complete_cpuset="0x00001010" nodeset="0x00000002" complete_nodeset="0x00000002">
        <object type="PU" os_index="4" cpuset="0x00000010" complete_cpuset="0x00000010" nodeset="0x00000002" complete_nodeset="0x00000002"/>
        <object type="PU" os_index="12" cpuset="0x00001000" complete_cpuset="0x00001000" nodeset="0x00000002" complete_nodeset="0x00000002"/>
      </object>
      <object type="Core" os_index="5" cpuset="0x00002020" complete_cpuset="0x00002020" nodeset="0x00000002" complete_nodeset="0x00000002">
        <object type="PU" os_index="5" cpuset="0x00000020" complete_cpuset="0x00000020" nodeset="0x00000002" complete_nodeset="0x00000002"/>
        <object type="PU" os_index="13" cpuset="0x00002000" complete_cpuset="0x00002000" nodeset="0x00000002" complete_nodeset="0x00000002"/>
      </object>
      <object type="Core" os_index="6" cpuset="0x00004040" complete_cpuset="0x00004040" nodeset="0x00000002" complete_nodeset="0x00000002">
        <object type="PU" os_index="6" cpuset="0x00000040" complete_cpuset="0x00000040" nodeset="0x00000002" complete_nodeset="0x00000002"/>
        <object type="PU" os_index="14" cpuset="0x00004000" complete_cpuset="0x00004000" nodeset="0x00000002" complete_nodeset="0x00000002"/>
      </object>
      <object type="Core" os_index="7" cpuset="0x00008080" complete_cpuset="0x00008080" nodeset="0x00000002" complete_nodeset="0x00000002">
        <object type="PU" os_index="7" cpuset="0x00000080" complete_cpuset="0x00000080" nodeset="0x00000002" complete_nodeset="0x00000002"/>
        <object type="PU" os_index="15" cpuset="0x00008000" complete_cpuset="0x00008000" nodeset="0x00000002" complete_nodeset="0x00000002"/>
      </object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[20-2f]">
        <object type="PCIDev" pci_busid="0000:20:00.0" pci_type="0302 [10de:2330] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:21:00.0" pci_type="0302 [10de:2330] [0000:0000] 00"/>
        <object type="PCIDev" pci_busid="0000:22:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00">
          <object type="OSDev" name="nic2" osdev_type="3"/>
        </object>
        <object type="PCIDev" pci_busid="0000:23:00.0" pci_type="0300 [1a03:2000] [0000:0000] 00"/>
      </object>
    </object>
  </object>
</topology>
