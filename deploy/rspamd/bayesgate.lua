-- Install in /etc/rspamd/plugins.d/. It makes bayesgate rspamd's content classifier.
--
-- While bayesgate acts on mail, its points take the place of those of rspamd's own Bayes filter.
-- In shadow mode, before it is enforcing, and while it is down, rspamd's score stays as it was.

local auth_results = require "lua_auth_results"
local http = require "rspamd_http"
local logger = require "rspamd_logger"
local ucl = require "ucl"

local options = rspamd_config:get_all_opt("bayesgate")

-- The most that each can give. Other weights can be set in local.d/groups.conf.
local SYMBOLS = {
  BAYESGATE_SPAM = { 8.0, "bayesgate flags this message" },
  BAYESGATE_BLOCK = { 15.0, "bayesgate's score is past its block threshold" },
  BAYESGATE_HAM = { -3.0, "Reads like this site's good mail" },
  BAYESGATE_WANTED = { -7.0, "A rule, or the recipient's own reports or mail, allow this sender" },
  BAYESGATE_NO_VERDICT = { 0.0, "bayesgate is not acting on this message" },
  BAYESGATE_FAIL = { 0.0, "bayesgate did not answer" },
}
local WANTED = { ALLOW_RULE = true, CORRESPONDENT = true, OWN_REPORT = true }

-- Gives one of SYMBOLS, and the share of its weight.
local function symbol_for(verdict, reason)
  if verdict.action == "reject" then
    return "BAYESGATE_BLOCK", 1
  elseif verdict.action == "add header" then
    -- From 6 points, at which rspamd's stock configuration marks mail.
    return "BAYESGATE_SPAM", math.min(verdict.score / 8, 1)
  elseif WANTED[reason] then
    return "BAYESGATE_WANTED", 1
  elseif reason == "CONTENT_HAM" then
    -- Mail that only just stays below the threshold has earned no credit.
    return "BAYESGATE_HAM", math.max(1 - 2 * verdict.spam_probability, 0)
  end
  return "BAYESGATE_NO_VERDICT", 1
end

local function take_reply(task, failure, status, body)
  local parser = ucl.parser()
  if failure or status ~= 200 or not parser:parse_string(body) then
    local cause = failure or ("HTTP " .. status)
    logger.errx(task, "bayesgate did not answer: %s", cause)
    task:insert_result("BAYESGATE_FAIL", 1, cause)
    return
  end
  local verdict = parser:get_object()
  local reason = next(verdict.symbols)
  local symbol, share = symbol_for(verdict, reason)
  task:insert_result(symbol, share, reason)
  if symbol ~= "BAYESGATE_NO_VERDICT" then
    for _, theirs in ipairs({ "BAYES_SPAM", "BAYES_HAM" }) do
      if task:has_symbol(theirs) then
        task:adjust_result(theirs, 0)
      end
    end
  end
end

local function envelope_of(task)
  local sender, client = (task:get_from("smtp") or {})[1], task:get_from_ip()
  local recipients = {}
  for i, recipient in ipairs(task:get_recipients("smtp") or {}) do
    recipients[i] = recipient.raw
  end
  return {
    ["Rcpt"] = recipients,
    ["Deliver-To"] = tostring(task:get_request_header("Deliver-To") or ""),
    ["From"] = sender and sender.raw or "",
    ["Ip"] = client and client:is_valid() and client:to_string() or "",
    ["Queue-Id"] = task:get_queue_id() or "",
    ["User"] = task:get_user() or "",
    ["Password"] = options.password,
  }
end

-- What the delivered copy will have on top: rspamd's SPF, DKIM and DMARC results, and the two fields
-- that Postfix adds out of a milter's sight.
local function trace_of(task, envelope)
  local fields = { "Authentication-Results: " .. auth_results.gen_auth_results(task) }
  if task:get_request_header("Milter") then
    local function host_name(given)
      return (tostring(given or "unknown"):gsub("[^%w_.:%[%]-]", "?"))
    end
    fields[2] = "Return-Path: " .. envelope["From"]
    fields[3] = string.format("Received: from %s (%s [%s]) by %s with ESMTP id %s",
      host_name(task:get_helo()), host_name(task:get_hostname()), envelope["Ip"],
      host_name(task:get_request_header("MTA-Name")), envelope["Queue-Id"])
  end
  return table.concat(fields, "\r\n") .. "\r\n"
end

local function ask(task)
  local envelope = envelope_of(task)
  http.request({
    task = task,
    url = options.url,
    timeout = options.timeout,
    headers = envelope,
    body = { trace_of(task, envelope), task:get_content() },
    callback = function(...)
      take_reply(task, ...)
    end,
  })
end

-- A postfilter runs once the authentication checks and rspamd's Bayes filter have their results.
local id = rspamd_config:register_symbol({ name = "BAYESGATE_CHECK", type = "postfilter", callback = ask })
for name, symbol in pairs(SYMBOLS) do
  rspamd_config:register_symbol({
    name = name, type = "virtual", parent = id, group = "bayesgate", score = symbol[1], description = symbol[2],
  })
end
