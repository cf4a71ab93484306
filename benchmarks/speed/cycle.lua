-- For wrk: send the requests of a file in turn. Each follows a line with its size.
-- The first twelve @ in a row become a number that never repeats.
local heads, tails, sent, first = {}, {}, 0, 0

function init(arguments)
  local file = assert(io.open(arguments[1], "rb"))
  first = tonumber(arguments[2])
  for size in file:lines() do
    local text = file:read(tonumber(size))
    local at = text:find("@@@@@@@@@@@@", 1, true)
    heads[#heads + 1] = at and text:sub(1, at - 1) or text
    tails[#heads] = at and text:sub(at + 12)
  end
end

function request()
  sent = sent + 1
  local which = (first + sent) % #heads + 1
  if not tails[which] then return heads[which] end
  return heads[which] .. string.format("%012d", first + sent) .. tails[which]
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests, summary.duration, latency:percentile(99), failed)
end
