-- For wrk: sends the requests in the given files in turn, and counts the answers by status.
local threads = {}

function setup(thread) table.insert(threads, thread) end

function init(files)
  requests, turn, counts = {}, 0, {}
  for index, name in ipairs(files) do
    local file = assert(io.open(name, "rb"))
    requests[index] = file:read("*a")
    file:close()
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status) counts[status] = (counts[status] or 0) + 1 end

function done(summary, latency)
  local errors = summary.errors
  print("result", summary.duration / 1e6, errors.connect + errors.read + errors.write + errors.timeout)
  for _, thread in ipairs(threads) do
    for status, count in pairs(thread:get("counts")) do print("status", status, count) end
  end
end
