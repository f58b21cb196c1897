name: network
runtime: python
