-- Hosts of our own: network namespaces that last as long as a process of ours, joined by veth pairs.
local process = require "tests.support.process"

local network = {}

local Host = {}
Host.__index = Host

-- The words that run a command there. Without root, all hosts share the first one's user namespace.
function Host:prefix()
  local as_user = not process.is_root and " --user --preserve-credentials" or ""
  return self.holder and ("nsenter --target %d --net%s "):format(self.holder.pid, as_user) or ""
end

function Host:run(line)
  return process.check {
    "sh",
    "-c",
    self:prefix() .. "sh -ec '" .. line .. "'",
    env = { PATH = os.getenv "PATH" .. ":/usr/sbin" },
  }
end

-- A new host, inside `parent` if that is given.
function network.host(parent)
  local unshare = (parent or process.is_root) and "unshare --net" or "unshare --net --map-root-user"
  local line = ("exec %s%s sh -c 'echo up; exec sleep 3600'"):format(parent and parent:prefix() or "", unshare)
  local self = setmetatable({ holder = process.start({ "sh", "-c", line }):await "up" }, Host)
  self:run "ip link set lo up"
  return self
end

-- The namespace that the caller is in, which must be one of ours.
function network.here()
  local self = setmetatable({}, Host)
  assert(self:run "ip -o link | wc -l" == "1\n", "this must run in a network namespace of its own")
  self:run "ip link set lo up"
  return self
end

local links = 0

-- Joins two hosts, and returns the first one's address. `rate` limits each direction, as in "100mbit".
function network.join(near, far, rate)
  links = links + 1
  local name = "link" .. links
  near:run(("ip link add %s type veth peer name %s netns %d"):format(name, name, far.holder.pid))
  for index, host in ipairs { near, far } do
    host:run(("ip address add 10.77.%d.%d/24 dev %s; ip link set %s up"):format(links, index, name, name))
    if rate then
      host:run(("tc qdisc add dev %s root tbf rate %s burst 4k latency 200ms"):format(name, rate))
    end
  end
  return ("10.77.%d.1"):format(links)
end

return network
