<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- SimGrid's form of latency=50us,bandwidth=1GB/s,cores=1. A route has two links, each with half the latency. -->
<platform version="4.1">
  <cluster id="nodes" prefix="node" suffix="" radical="0-1023" speed="1Gf" bw="1GBps" lat="25us" sharing_policy="SPLITDUPLEX"/>
</platform>
