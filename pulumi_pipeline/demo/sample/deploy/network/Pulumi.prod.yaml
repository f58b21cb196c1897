encryptionsalt: v1:PG4p2RVsrlo=:v1:nEsUQb2hJlBw1OAQ:Vc90bL40hJ6skz2k7ypcES5aHYlk5Q==
config:
  network:cidr: 10.2.0.0/16
