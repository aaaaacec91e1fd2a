# What llmagent itself says in a chat. The syntax is Fluent's: https://projectfluent.org
# To add a language, copy this file to CODE.ftl beside it, translate it, and build.

## The commands, for /help and the menus

command-help = List the commands
command-status = Show the agent, model and session
command-new = Start a new session
command-session = Show or switch sessions
command-compact = Summarise the history so far
command-stop = Stop the current work
command-delegate = Hand a task to an agent
command-usage = Show tokens, cost and quotas
command-context = Show what fills the context
command-whoami = Show my id and rights
command-why = Explain the last answer
command-can = Show what the agent may do
command-skills = List the skills
command-skill = Use a skill
command-memory = What I know about you
command-missed = Send here what went to my other addresses
command-think = Show or set how hard the model thinks
command-model = Show or switch the model
command-agent = Show or switch the agent
command-space = Show or switch the memory space
command-approve = Allow the action that waits
command-deny = Refuse the action that waits
command-undo = Put back the files that the last turn changed
command-trust = Let the agent send to a host unasked

## Answers to commands

help = Just write to me. The commands are:
no-such-command = I have no command /{ $name }. /help lists them.
owners-only = Only an owner may use /{ $name }.
no-such-agent = There is no agent “{ $name }”. The agents are: { $known }.
no-such-turn = I have no such turn of yours to explain.
journal-unreadable = I cannot read my journal ({ $cause }).
session-bad-name = A session's name has 1 to 64 letters, digits, blanks, `-`, `_` or `.`.
session-begun = A new session has begun: `{ $name }`. `/session use { $old }` returns to the last one.
session-chosen = This conversation goes on in the session `{ $name }`.
session-list = The current session is `{ $name }`. Sessions, with their entries and last use:
session-usage = Write `/session list`, `/session use NAME` or `/session compact`.
stopped = Stopped.
nothing-to-stop = Nothing of yours is running.
missed-in-group = /missed works only in a direct chat.
missed-nothing = Nothing went to your other addresses since you last wrote.
missed-shown = That is the latest { $shown } of { $total } that you missed.
# $what is the command's name: model, agent or space.
choice-now = Now: `{ $now }`. To change it, write `/{ $what } NAME` or `/{ $what } default`.
choice-unknown = There is no { $what } “{ $name }”. The choices are:
choice-made = This conversation now uses the { $what } `{ $name }`.
choice-undone = This conversation uses its default { $what } again.
delegate-usage = Write `/delegate [AGENT] TASK`.
delegate-not-enabled = Delegating to the agent { $name } is not allowed. `subagents.allowAgents` must list it, or else `tools.agentToAgent` be enabled and allow both agents.
delegate-owners-only = Only an owner may delegate to another agent.
delegate-denied = The tool policy of { $agent } does not allow `delegate`, so it reaches no other agent.
delegate-too-deep = Delegation stops at a depth of { $limit }. Do the task yourself.
think-now = Thinking: `{ $now }`. To change it, write `/think LEVEL` or `/think default`. The levels: { $levels }.
think-unknown = There is no level “{ $name }”. The levels: { $levels }.
think-chosen = The model now thinks at the level `{ $name }` in this conversation, or at the nearest that it has.
think-undone = The model thinks at its usual level again.
compact-done = Compacted from about { $before } to { $after } tokens. The full history is kept.
compact-nothing = There is nothing new to compact.
compact-failed = Compaction failed, and nothing has changed. { $why }

## /memory

memory-profile = **Profile** (always in view)
memory-notes = **Notes**
memory-group-notes = **This group's notes.** For your own, send /memory in a direct chat.
memory-history = **Retired notes**
memory-by-tidying = drawn from a conversation
memory-shared = shared
memory-after = after reading { $origin }
memory-more = { $count } more: `{ $next }`
memory-how = To set a line right: `/memory correct ID TEXT` or `/memory forget ID`. `/memory history` has the corrected ones.
memory-how-to-undo = `/memory undo ID` brings one back, and `/memory forget ID` erases it.
memory-empty = I have noted nothing yet. Tell me about yourself, or say “remember that…”.
memory-no-more = There is nothing here.
memory-usage = Write `/memory`, `/memory correct ID TEXT`, `/memory forget ID`, `/memory undo ID` or `/memory history`.
memory-off = The memory is switched off.
memory-no-such-entry = No memory has the id `{ $id }`, or it is forgotten already. A search or a list of the notes gives ids.
memory-not-yours = Only an owner can change what is shared with others.
memory-file-changed = That line is no longer in its file as it was. List the notes again.
memory-corrected = Corrected. The new line is `{ $id }`.
memory-forgot = Forgot { $id }.
memory-forgot-lines = Lines of conversation that told it: { $count }.
memory-still-in-file = The text is still in `{ $path }`; delete it there too.
memory-brought-back = `{ $id }` is back in recall.
memory-undone = `{ $id }` is retired. Notes that came back: { $count }.
memory-nothing-to-undo = `{ $id }` is no note that replaced another or came from tidying. Correct it or forget it instead.
memory-tidied = Notes added: { $added }. Retired: { $retired }. Left out for naming no valid line: { $refused }.
memory-nothing-to-tidy = There was nothing new to tidy.

## Skills

no-such-skill = There is no skill “{ $name }”. /skills lists them.
skill-inactive = The skill “{ $name }” is inactive: { $why }
skill-for-the-model = The skill “{ $name }” is only for the model to choose.
skills-none = There are no skills. One is a folder with a SKILL.md, in skills/.
skills-inactive = inactive: { $why } ({ $location })
# $cause is the parser's or the system's own words.
skill-unreadable = { $cause }
skill-replaced = { $location } has the same name
skill-disabled = skills.entries.{ $key }.enabled is false
skill-not-listed = it is not among the skills of the agent { $agent }
skill-other-system = it is only for { $systems }
skill-needs = it needs { $needs }
skill-needs-program = the program { $name }
skill-needs-variable = the variable { $name }
skill-needs-key = the config key { $name }
skill-needs-tool = the tool { $name }
either = { $one } or { $other }

## Messages that are not taken

message-empty = That message is empty.
edit-is-no-command = An edit runs no command. Send it as a new message.
message-too-long = That message is over { $kib } KiB. Send it as a file.
too-many-waiting = { $limit } messages are waiting here already. Send this one again later, or /stop.
too-many-sessions = I am working for you in { $limit } sessions already. Send this again later, or /stop.

## Files

too-many-files = I read only the first { $limit } files of a message. Send the rest separately.
no-voice = I can't listen to voice messages; please write. An owner can turn that on with `audioModel`.
no-video = I can't watch video; send a photo or text.
no-such-attachment = I can't read this kind of attachment; I read text, photos, PDFs and Office files.
file-not-received = I could not get the file { $name }: { $why }
file-not-read = I saved the file as `{ $path }`, but cannot read it: { $why }
file-not-sent = Could not send the file { $name }: { $why }
file-not-allowed = the tool policy does not allow it here
file-one-too-many = a message takes at most { $limit } files
file-too-large = the file is larger than { $mib } MiB
file-over-limit = { $name } has { $size } MiB, and the limit is { $limit } MiB.
file-no-channel = this channel carries no files
service-late = the { $name } service did not answer in time
service-absent = the { $name } service is not running
file-gone = the file is no longer kept
file-no-room = the server has no room for it
file-over-total = received files take up the { $mib } MiB that are allowed. An owner can delete some from { $folder }, or raise { $key }
file-is-recording = sound and video are read only from a message, and only with an `audioModel`
recording-has-no-words = I heard no words in it
file-odd-image = it is not a PNG, JPEG, WebP or GIF image ({ $mime })
file-not-text = it is no image, PDF or Office file, and has zero bytes, which text has not; if it is text, save it as UTF-8 without them
file-odd-type = only text, images, PDFs and Office files are supported, and this is { $mime }
file-too-slow = reading it took more than { $seconds } s
file-no-parser = the parser could not be run ({ $cause })
file-crashes-parser = it is damaged, or needs more than { $mib } MiB of memory
pdf-damaged = the PDF is damaged ({ $cause })
pdf-locked = the PDF is protected by a password; send a copy without one
pdf-no-poppler = the server lacks Poppler; install `poppler-utils` there
pdf-no-such-page = the PDF has { $total } pages, so there is no page { $page }
office-damaged = the file is damaged ({ $cause }); save it again and send that
office-old-or-locked = it has a password, or is an old DOC or PPT; save it as DOCX, PPTX, XLSX or PDF with no password
office-too-large = its text unpacks to more than { $mib } MiB; send a part of it
image-damaged = the image is damaged ({ $cause })
image-too-large = the image is { $width }x{ $height }, and the limit is { $megapixels } megapixels
model-no-images = my model does not see images. Set `imageModel`, or `input: [text, image]` on a model that does.

## Pairing

pairing-invitation = I don't know you yet. Give my owner this pairing code, valid for an hour: `{ $code }`
pairing-request = { $name } (`{ $address }`) wants to talk to the agent { $agent }. To allow it: `/approve { $code }`, or `llmagent pairing approve { $code }`.
pairing-button = Allow
pairing-welcome = You are in. Write to me again.
pairing-approved = `{ $address }` may now talk to { $agent }.
pairing-denied = `{ $address }` stays out.
guest-writes = A message from { $name } (`{ $address }`): { $text }

## Approvals

approval-question =
    The agent { $agent } asks to use `{ $tool }` for { $person }:
    { $call }
    Answer `/approve { $id }` or `/deny { $id }`. With no answer by { $until }, it is refused.
approval-yes-button = Approve
approval-always-button = Always
approval-always = To allow it from now on, answer `/approve { $id } always`.
approval-no-button = Deny
approval-asked = I have asked the owner for permission.
approval-in-the-way = I will get to this once you answer `/approve { $id }` or `/deny { $id }`.
approval-unknown = Nothing like that waits for an answer: it was answered already, or has expired.
approval-ambiguous = Several are waiting. Name one: { $ids }.
approval-given = Approved: `{ $tool }`.
approval-refused = Denied: `{ $tool }`.
approval-given-always = Approved from now on: `{ $tool }`.
approval-given-once = Approved: `{ $tool }`. This one can be approved only once at a time.

## What an owner is asked about a command

exec-in-folder = in { $folder }
exec-not-allowed = Not on the allowlist: { $names }.
exec-always = “Always” adds { $names } to tools.exec.allow.
exec-unknown = What this line runs cannot be known beforehand.
exec-skill = It uses the skill { $name } (files: { $files }, SHA-256 { $hash }). A yes gives its scripts and commands the following, until one of its files changes.
exec-skill-for-guests = A guest is asking. Whoever runs commands with a key can learn it.
asks-programs = Programs: { $names }
asks-keys = The values of: { $names }
asks-hosts = Hosts: { $hosts }
asks-hosts-and-any = Hosts: { $hosts }, and any other public one
asks-any-host = Hosts: any public one
asks-browser = Full control of the browser, with its logins and any password filled in

## The guard

origin = { $kind ->
    [page] the page
    [search] search results
    [letter] a letter
    [file] the file
    [forward] a forwarded or quoted message
    [program] the output of
    [tool] a result of
    [hook] an event from
    [person] the words of
   *[unknown] earlier outside text
}
guard-open =
    Open an address on { $to } that nobody gave:
    { $what }
guard-enter =
    Enter on { $to }:
    { $what }
guard-message =
    Send to { $to }, whom you did not name:
    { $what }
guard-use =
    Send to { $to }:
    { $what }
guard-anywhere =
    Use what can send anywhere ({ $to }):
    { $what }
guard-order =
    Change a standing instruction, { $to }:
    { $what }
guard-after = After reading: { $origin }
guard-refused =
    “{ $name }” ran with nobody there to ask, so this was not done:
    { $question }
guard-refused-how = To allow it from now on: `/trust { $code }`
guard-trust-button = Trust it
guard-trusted = From now on { $to } is trusted. To take that back, remove it from config.yaml.
guard-trust-usage = Name a host, as in `/trust wikipedia.org`.
guard-not-saved = { $to } could not be added to config.yaml: { $cause }
guard-reason = guard, { $about }: { $reason ->
    [trusted] went ahead, it is trusted
    [approved-earlier] went ahead, it was approved earlier in this conversation
    [quoted] went ahead, the address stands in a message or in what was read
    [own-words] went ahead, it has only the asker's own words
    [named] went ahead, the request names them
    [approved] asked, and approved
    [denied] asked, and not approved
    [unattended] refused, since nobody was there to ask
   *[other] decided
}
guard-brought = outside text: { $origin }
can-guard = Guard
can-guard-off = OFF: a page can make the agent send what it has read
can-guard-on = after outside text, asks before anything goes to a destination that nobody gave
can-guard-trusts = trusts { $names }
can-guard-approved = approved in this conversation: { $names }

## /undo

undo-nothing = There is nothing to undo: no recent turn has changed a file here.
undo-busy = A turn is still at work. Wait for it or send `/stop`, and then `/undo` again.
undo-done = Undoing the turn of { $at }:
undo-restored = Restored: { $names }
undo-removed = Removed: { $names }
undo-changed-since = Left, because changed since: { $names }
undo-too-large = Cannot be undone, since there is no copy (the limits are { $file } MiB a file and { $all } MiB in all): { $names }
undo-may-be-all = Left, since it may be all that remains of a file with no copy: { $names }
undo-uncertain = Cannot be undone, since it changed during background work and may be your own change: { $names }
undo-history = Left: a repository's history, and a new repository with its files: { $names }
undo-cache = Left, as a folder of packages or build results: { $names }
undo-failed = Could not be put back: { $names } ({ $cause })
undo-unwatched = What its programs changed cannot be undone: the workspace has more than { $limit } files.
undo-interrupted = A restart interrupted one of its programs, and what that changed is not known.
undo-set-aside = The versions that were taken away are kept for a week in `{ $folder }`
undo-more = and { $count } more
undo-only-files = Nothing else is undone: messages, requests to sites, notes, jobs, or what programs did outside the workspace.

## During a turn

compacting = compacting the conversation
pictures-too-heavy = The server of { $model } takes no request this heavy, so it answers without seeing the pictures.
message-cut = Your message does not fit the window of { $model }, so the model got it without its middle. Send it in parts, or choose a larger model with /model.
compaction-skipped = I could not summarise our earlier conversation. It is all kept, but for now I may not see its oldest part.
fallback-answers = `{ $primary }` is unavailable, so the fallback `{ $fallback }` answers for now.
primary-is-back = `{ $primary }` is back.
cut-off = [cut off at the output limit]

## Why a turn has no answer

model-auth = The model { $model } failed: its key is missing or refused. Check the provider's `apiKey`.
model-billing = The model { $model } failed: the account has no credit. Top it up, or choose another with /model.
model-rate-limited = The model { $model } failed: its rate limit is reached. Please try again in a minute.
model-overflow = The model { $model } failed: this does not fit its context window. Send less, start anew with /new, or correct its `contextWindow`.
model-unavailable = The model { $model } failed: its server is unavailable. Please try again later.
model-timed-out = The model { $model } failed: it did not answer in time. Please try again.
model-rejected = The model { $model } failed: its server rejected the request. /new or /model may help.
model-too-large = The model { $model } failed: its server, or a relay before it, takes no request of this many bytes. Send less, or raise the relay's limit.
model-no-room = The model used up the limit of its reply before it said anything. Think less with /think, or raise its `maxTokens` or the quota.
model-unpriced = I did not call { $model }: { $account } has a cost quota, and the price of this model is not known. The owner can add it to config.yaml, in dollars per million tokens:
model-gone = The model { $model } is not in the config any more. Choose another with /model.
model-empty = The model gave an empty answer. Please ask again.
quota-spent = Sorry, I cannot answer now: the quota is spent ({ $key } of `{ $account }`). It resets on { $day } at 00:00, { $zone }.
prompt-too-large = My instructions and tools take about { $tokens } tokens, which leaves no room in the { $window }-token window of { $model }. Raise its `contextWindow`, shorten the workspace's files, or narrow `tools.allow`.
out-of-steps = I stopped at my limit of { $limit } steps (`maxSteps`) without finishing. Tell me to go on, and I will.
looping = I stopped, because the same call of `{ $tool }` kept failing. /why shows what went wrong.
repeating = I stopped, because I kept repeating the same call of `{ $tool }`. /why shows what was done. Tell me if I should go on.
agent-gone = The agent that was answering has been removed from the config. Please write again.
crashed = I crashed three times while working on this message, so I have given it up. Please try another way.
internal-error = Something broke inside me while I worked on this. The log has the details; please try again.

## Alerts and jobs

seen-button = Got it
quota-running-out = The quota { $key } of `{ $account }` { $percent ->
        [100] is spent
       *[other] is running out: { $percent }% is used
    } ({ $amounts }). It resets on { $day }.
config-mistake = The config has a mistake, so I keep running on the last good one.
all-is-well = All is well.
nothing-new = Nothing new.
reminder-done-button = Done
reminder-later-button = Later
reminder-postponed = I will remind you again at { $until }.
reminder-unknown = No such reminder is open: it was answered already, or is too old.
reminder-bad-delay = Give a delay from a minute to a week, such as `/later 20m`.
message-failed = The message “{ $words }” { $why }.
hook-failed = A call of the hook “{ $name }” came to nothing: { $why }
job-message-failed = The message “{ $words }” from “{ $name }” { $why }.
not-delivered = could not be delivered to { $to }: { $why }
late = (late: it was due at { $due })
job-keeps-failing = The job `{ $name }` keeps failing: { $why }. I will go on trying, less often, and will not say this again. See `llmagent cron runs { $id }`.
job-failed = The job `{ $name }` ({ $id }) failed: { $why }. It will not run again unless you ask.
jobs-file-mistake = `jobs.yaml` has a mistake, so the jobs stay as they were:
job-unreadable = The stored job `{ $id }` cannot be read, so it does not run. Restore a backup, or remove it with `llmagent cron remove { $id }` and add it again.
mail-cannot-watch = I cannot watch the mailbox: { $why }.
mail-watched-again = I am watching the mailbox again.
mail-not-judged = There is new mail that I could not look through: { $why }. I will keep trying for three days.
mail-withheld = The mail server does not give me letter { $id } ({ $why }). I go on with the others, and will try this one for three days.
mail-given-empty = it lists the letter, and gives nothing of it
mail-hangs-up = it drops the connection when asked for the letter
mail-bad-host = `host` must be a bare name, such as imap.example.org
mail-no-starttls = { $server } has no STARTTLS; set `starttls: false`, with the port for TLS
mail-login-refused = { $host } refused the login ({ $words }); check `user` and `password`, and whether the mail service wants an app password
mail-line-break = `user` or `password` has a line break in it
mail-no-folder = the server does not open the folder { $folder } ({ $words }); check `mailbox`
mail-bad-ca = `caFile` { $path } cannot be used: { $why }
mail-ca-too-large = it is over { $mib } MiB; name the CA's own PEM file
mail-ca-empty = it holds no PEM certificate
mail-place-lost = My record of the mailbox was damaged, so I watch it from now on. Letters that came since my last check were not looked through.
mail-flood = Too much mail came at once, so I look only at the newest. Letters passed over: { $count }.

## Why a job came to nothing

wake-source-off = { $source } is not enabled
wake-too-long = its text is over { $kib } KiB
wake-no-address = its recipient has no address on any account of the config
wake-no-model = the model { $model } is not in the config
wake-no-agent = the agent { $agent } is not in the config
wake-maker-gone = the agent { $agent } that made it is no longer in the config
wake-creator-shut-out = its creator is no longer admitted
wake-creator-unknown = its creator is unknown
wake-agent-forbidden = its creator may not use the agent { $agent }; that takes `tools.agentToAgent` and the tool `delegate`
wake-guest-to-other = a guest's job can reach only that guest
wake-empty-checklist = HEARTBEAT.md has no items
wake-end-unknown = its work is over, and the report of its end was lost
recipient-unknown = the recipient is neither a contact nor an address such as telegram:1001
recipient-ambiguous = several people have that name, so write the address
recipient-no-account = there is no account { $account } in the config

## Words that several reports use

label-agent = Agent
label-thinking = Thinking
label-model = Model
label-session = Session
in-space = { $name }, in the space { $space }
milliseconds = { $count } ms
seconds = { $count } s

## /status

status-context = Context
status-tokens = { $used } of { $window } tokens ({ $percent }%)
context-parts = The last request, in tokens
whoami-address = Address
whoami-group = Group
status-state = State
status-idle = idle
status-working = working; messages in line: { $count }
status-asking = waiting for an owner's approval
status-approvals = Approvals
status-undelivered = Undelivered
status-background = In the background
status-command = { $command }, since { $since } ({ $id })
outage-no-terminal = no `llmagent chat` is open
outage-wait = the messenger asks to wait

## /usage

usage-title = Usage, with days in { $zone }
usage-today = Today
usage-month = This month
usage-agents = Agents
usage-models = Models
usage-channels = Channels
usage-people = People
usage-quotas = Quotas
usage-spend = { $tokens } tokens, { $cost }
usage-account = { $name }: { $today } today; { $month } this month
usage-quota = { $account } { $key }: { $amounts }, resets on { $day }
usage-no-quota = none

## /why

why-answered = Turn { $id }, { $at }: answered in { $took }
why-unanswered = Turn { $id }, { $at }: { $outcome ->
        [model_failed] model failed
        [unknown_model] unknown model
        [empty_reply] empty reply
        [quota_spent] quota spent
        [prompt_too_large] prompt too large
        [out_of_steps] out of steps
        [agent_gone] agent gone
        [internal_error] internal error
        [undelivered] not delivered
       *[other] { $outcome }
    } after { $took }
why-asked = Asked
why-who = Who
why-owner = owner
why-guest = guest
why-terminal = the terminal
why-console = the console
why-api = the HTTP API
why-route = Route
why-default-agent = the default agent
why-chosen = { $agent } was chosen over that
why-prompt = Prompt
why-prompt-parts = { $parts } (tokens, estimated)
why-notes = Notes
why-unheard = { $name } did not answer in time
why-skills = Skills
why-steps = Steps
why-purpose = { $purpose }
why-fault = { $fault ->
        [auth] key refused
        [billing] no credit
        [rate-limited] rate limited
        [overflow] over the window
        [too-large] too many bytes
        [unavailable] unavailable
        [timed-out] timed out
       *[rejected] rejected
    }
why-model-call = { $input } in, { $output } out · { $percent }% of the window
why-answer = Answer
why-failure = Failure
why-undelivered = a message { $why }
why-total = Total
why-tokens = { $input } tokens in ({ $cached } cached), { $output } out, { $cost }

## /can

can-not-admitted = { $person } is not admitted to a direct chat, so nothing that they write there reaches a model. In a group that admits them, `/can` shows what they may do.
can-title-owner = What { $agent } can do for { $person } (an owner)
can-title-guest = What { $agent } can do for { $person } (a guest)
can-tools = Tools
can-asks = Asks first
can-cannot = Cannot
can-files = Files
can-programs = Programs
can-network = Network
can-logins = Logins
can-contacts = Contacts
can-delegates = Delegates to
can-as-owner = nothing restricts an owner here
can-as-guest = every guest has these
can-as-guest-in-part = a guest reads only the files that they sent, and writes only to an owner
can-not-for-guests = not for guests
can-not-in-job = not among this job's tools
can-denied = denied
can-allowed = allowed
can-not-listed = not in the list
can-ask = an owner approves each call
can-ask-for-input = an owner approves only what is typed into a program
can-none = none
can-read = reads
can-write = reads and writes
can-not-personal = but not USER.md, MEMORY.md or memory/
can-no-sandbox-works = none: no sandbox works here. Install bubblewrap, or set sandbox.mode: off
can-for-up-to = { $programs }, for up to { $seconds } s
can-any-program = any other, once an owner approves
can-any-line = any line
can-skills-programs = and a skill's own, once an owner has approved the skill
can-sandbox = in a { $sandbox } sandbox
can-programs-offline = with no network
can-programs-unguardable = with no network: this machine cannot hold a program to the allowed hosts. sandbox.network: open grants all of it
can-programs-open = with the WHOLE network, private addresses included
can-programs-public = reaching public hosts, and no private or loopback address
can-programs-private = reaching public hosts, and of private ones: { $hosts }
can-programs-hosts = reaching only { $hosts }
can-caps = each within { $memory } of memory, { $processes } processes and { $file } a file
can-background = in the background { $count } at once, for up to { $minutes } min
can-unconfined = with NO sandbox: a program can read and change all that this user can
can-public = public addresses
can-no-private = no private or loopback address
can-private = and of private ones: { $hosts }
can-proxy = through the proxy { $proxy }
can-no-proxy = and directly to: { $hosts }
can-search = search by { $engine }
can-no-web = no web tool

## Faults

fault-began = ⚠ { $what }
fault-ended = ✓ Over now: { $what }
fault-down = { $name } is not running
fault-dying = { $name } keeps dying
fault-account = { $account } takes no messages
fault-core-gone = The core does not answer, so messages wait. `llmagent status` on the server says why
fault-disk = The disk is nearly full
fault-journal = The journal cannot be used, so messages wait
fault-stuck = Messages cannot be sent
fault-no-model = The agent { $agent } gets no reply from its model
fault-jobs = Reminders and jobs do not fire
fault-backup = Scheduled backups fail, or are not whole
fault-mcp-login = The MCP server { $name } needs a login
fault-embeddings = Memory searches by words only, because the embedding model refuses its key
register-damaged = My record of who is who was damaged, so I began a new one. A contact who was renamed now lacks their earlier notes, jobs and files: restore `people.json` from a backup. The damaged file is `{ $path }`; delete it when you are done.
database-lost = The database `{ $path }` was gone, so I began an empty one. If you did not move it away yourself, stop llmagent and restore a backup.
no-owner = The config names no owner, so you have only a guest's rights here. If this assistant is yours, add this line to config.yaml:

## llmagent init

init-import = OpenClaw is in { $folder }. Import it?
init-import-later = OpenClaw is in { $folder }. `llmagent import openclaw --replace` brings it over.
init-about-models = Name a model as PROVIDER/MODEL. Known providers: { $known }. For a server of your own, write local/MODEL.
init-model = Model
init-wrong-model = Write it as PROVIDER/MODEL, such as ollama/qwen3.
init-base-url = Its base URL, such as http://127.0.0.1:8080/v1
init-wrong-url = Write an address that begins with http:// or https://.
init-api-key = API key (empty if it needs none)
init-telegram-token = Telegram bot token from @BotFather (empty to skip)
init-wrong-token = A token looks like 123456:letters.
init-telegram-user = Your numeric Telegram id (empty to pair later)
init-wrong-number = Digits only, please.
init-telegram-proxy = A proxy for Telegram, such as socks5h://127.0.0.1:1080 (empty for none)
init-wrong-proxy = Write it as socks5h://HOST:PORT or http://HOST:PORT.
init-vk-token = VK community token (empty to skip)
init-vk-group = The community's numeric id
init-vk-user = Your numeric VK id (empty to pair later)
init-others = Other messengers to set up: discord, slack, whatsapp (empty for none)
init-wrong-others = Write some of these: discord, slack, whatsapp.
init-discord-token = Discord bot token (empty to skip)
init-discord-user = Your numeric Discord id (empty to pair later)
init-slack-token = Slack bot token, xoxb-… (empty to skip)
init-slack-app-token = Slack app token for Socket Mode, xapp-…
init-slack-user = Your Slack member id (empty to pair later)
init-wrong-member = A member id looks like U012AB3CD.
init-whatsapp-user = WhatsApp is connected unofficially, and may ban the agent's number. The number that you write from (empty to skip)
init-wrong-phone = Write it with the country code, such as +79001234567.
init-next-whatsapp = Link the agent's WhatsApp number with `llmagent channels login whatsapp`.
init-timezone = Time zone, such as Europe/Moscow (empty for this machine's)
init-wrong-zone = There is no such zone. Write it as Region/City.
init-search = Web search: duckduckgo, which needs no key, or the URL of your SearXNG (empty for none)
init-wrong-search = Write duckduckgo, or an address that begins with http:// or https://.
init-tidy = Tidy the memory? When a chat goes quiet, one more model call notes its lasting facts and retires outdated ones.
init-console = Turn on the console? It is a page on this machine to chat in, and to see what the agent does and why.
init-next-console = `llmagent dashboard` opens the console.
init-trying = Trying the model...
init-save-anyway = Save the config anyway?
init-not-written = nothing was written; mend that, or add --no-check
init-wrote = Wrote { $config }, and a workspace at { $workspace }.
init-next-chat = Talk to it with `llmagent chat`.
init-next-up = `llmagent up` starts the channels.
init-next-compose = Start it with `docker compose up -d`. `llmagent doctor --probe` then tries the channels.
init-next-pairing = Then write to the bot, and run `llmagent pairing approve CODE --contact me` with the code that it gives you.
