"""How people reverse a request or lay down a rule in English."""

from ..storage.records import Cue
from .cue_phrases import CLEAR, POSSIBLE, Language, Phrases

_END = r"(?=\s*(?:[,.!;:)\-]|$))"
_WORDS = r"(?:[^\s,;]+ ){0,6}?"
_THAT = r"(?:it|that|this|them|those|these|everything|all)\b"
# After a verb such as "cancel", this tells a command from a name, as in "cancel button is broken".
_OBJECT = rf"(?: (?:{_THAT}|(?:the|my|your|our|what|whatever|both|any|last|about)\b|__|\w+ \d)|{_END})"
_WORK = (
    r"(?:idea|plan|approach|feature|task|work|change|edit|step|part|stuff|thing|requirement|option|"
    r"refactor|rewrite|attempt|request|goal)s?\b"
)
_MADE = (
    r"(?:you|we)(?:'ve| have)? (?:just |already )?(?:added|made|wrote|created|did|introduced|built|started|set up|"
    r"put in|deleted|removed|cut|closed|changed|scheduled|installed|posted|planned|proposed|suggested|turned)\b"
)
_SAID = (
    r"(?:i|we) (?:originally )?(?:had you|asked|requested|said|told|gave you|wanted|approved|agreed|suggested|listed|"
    r"discussed|talked about)\b"
)
_EARLIER = r"(?:old|original|previous|earlier|first|last)\b"
_ANOTHER_TIME = r"(?:(?:the )?next (?:sprint|week|month|quarter|release|version|pr)|v\d|phase \w+|the backlog)\b"
_ALWAYS = (
    r"(?<!if\s)(?:every(?:thing|where)?|any(?:thing|where|\s?time)?|each|all(?! (?:the|these|those|of th|good|\d))|"
    r"whatever|whenever|always|throughout|new \w+s|as (?:you|we) \w+|(?:in|on|for) this (?:repo\w*|project|codebase))\b"
)
_NOT = r"(?:don't|do not)"
_REQUEST = r"(?:(?:can|could|would) (?:you|we|u)|let's|please|(?:we|you) should)"
# "No errors in the log" is a report, and "no emojis in the log" a rule.
_ABSENT = r"(?:errors?|warnings?|changes?|results?|matches|issues?|problems?|rows|logs|signs?|failures?|it|this|that)\b"
# "Don't see it" and "never heard of it" are reports that leave out their "I".
_REPORT = (
    r"(?:know|see|think|understand|get|have|remember|recall|care|mind|worry|bother|like|feel|believe|"
    r"need|really|actually|hesitate|seem|seen|heard|been|had|got|ran|saw|\w+[^e\W]ed|"
    r"you|we|i|they|the|an?|it|is|\w+[^s\W]s)\b"
)

ENGLISH = Language(
    letter="[a-z]",
    clause_break=r"[,;:(]|\s-+\s|--|\b(?:and|but|so|then|just|please|pls|let's|actually)\b",
    lead_in=(
        r"(?:ok|okay|oh|ah|hm+|um+|no|nah|nope|yes|yeah|yep|well|right|sorry|wait|now|also|maybe|btw|plz|"
        r"and|but|so|then|just|please|pls|let's|let us|actually|simply|kindly|perhaps|probably|"
        r"alright|alternatively|really|go ahead and|how about(?: you| we)?|"
        r"(?:can|could|would|shall) (?:you|we|u)|(?:i think |i guess )?(?:we|you) (?:should|can|could)|"
        r"i(?: want| need|'d like)(?: you)? to|(?:make sure|be sure) (?:to|you|we))\b"
    ),
    question=(
        r"^\W*(?:why|how|what|which|where|who|is|are|was|does|did|should|do (?:we|i|you))\b(?!.*[,;] \w+ )|"
        rf"^(?!.*\b(?:{_REQUEST}\b|(?:ok|okay|understood|got it)\?)).*\?[^\w?]*$"
    ),
    phrases=(
        Phrases(
            Cue.REVERSAL,
            CLEAR,
            commands={
                "cancel": rf"(?:cancel|forget|disregard|discard|nix|axe){_OBJECT}|"
                rf"(?:scrap|scratch|ditch|abandon|abort|belay|give up on|call off|throw {_WORDS}(?:away|out))\b|"
                rf"(?:bin|strike|lose|retract|withdraw|wind down){_OBJECT}|enough (?:with|of)\b|"
                rf"(?:rip|tear) {_WORDS}(?:out|down)\b|(?:do|live|go) without\b|leave out\b|"
                rf"(?:cross|take|pull) {_WORDS}(?:off (?:the|your|our) (?:list|todo|plan)|out(?: again)?{_END})",
                "cancel, with an everyday verb": rf"(?:drop|skip|kill|cut|ignore|strike) (?:"
                rf"(?:it|that|this)(?: one| for now)?{_END}|(?:\S+ ){{0,3}}?{_WORK})|skip #?\d|"
                rf"(?:drop|skip) the (?!{_WORDS}(?:table|column|index|database))",
                "never mind, unless it names Node's version manager": r"nvm(?![/.]\w|:| (?:use|install|"
                r"ls|list|alias|is|was|says|fails|can't|doesn't)\b)\b",
                "halt": rf"(?:stop|halt|quit)(?:{_END}| {_THAT}| work)",
                "defer": rf"(?:park|pause|defer|table){_OBJECT}|(?:postpone|shelve|punt|hold off|put a pin)\b|"
                rf"(?:push|move|bump|do|leave|save) {_WORDS}(?:to|in|for) {_ANOTHER_TIME}|"
                rf"(?:leave|save|do|put|handle|revisit|push|keep) {_WORDS}(?:later|on hold|aside|"
                rf"back burner|(?:for|until|till) (?:another|a follow|a separate|next|after|tomorrow))|"
                rf"not (?:right )?now{_END}",
                "undo": rf"(?:undo|revert|roll back|rollback|back out|unwind){_OBJECT}|revert\b|"
                rf"(?:roll|put|change|switch|set|move) {_WORDS}back\b|(?:go|switch) back(?: to\b|{_END})|"
                rf"back {_THAT} out|(?:restore|return to|reopen|recover) {_WORDS}{_EARLIER}|"
                r"(?:add|bring|get|pin|bump|fold|merge|turn|take|pull|walk|dial|scale) "
                rf"(?!an? ){_WORDS}back\b(?! (?:to me|to work|button|end))|"
                rf"(?:turn|switch|flip) {_WORDS}(?:off|on) again|reverse (?:it|that){_END}|"
                r"(?:reinstate|re-enable|rewind|un-\w+|uninstall|unpublish|unmerge|ctrl.z|git reset to)\b",
                "take out what was just made": rf"(?:remove|delete) {_WORDS}(?<!try\s)again{_END}|"
                rf"get rid of (?:{_THAT}|em)|(?:delete|remove|strip) (?:it|that|them)\b",
                "replace": rf"(?:use|go with|try|do|make (?:it|this|that)|switch to) .{{0,80}}?"
                r"(?:\binstead\b|rather than)|(?:instead of|rather than) .{1,80}?(?:,|\b(?:let's|use)\b)|"
                r"start (?:over|again)|"
                rf"swap {_WORDS}for\b|(?:use|make (?:it|that)) {_WORDS}\S+, not\b|try something (?:else|different)",
                "countermand": rf"(?:wait|actually|no)\W+(?:no|wait|{_NOT})\b(?! (?:idea|{_REPORT}))",
                "correction": rf"(?:no|nope|nah|actually)\W+(?:{_REQUEST}|"
                r"(?:we|i) (?:want|said|meant|did not|didn't)\b|"
                r"(?:use|make|keep|leave|remove|delete|put|go|move|just)\b)|i actually want|correction\b|"
                r"(?:oops|sorry)\W+(?:i meant|not)\b|new (?:plan|direction)\W",
                "release": rf"{_NOT} (?:bother|worry about)|not bother|no need (?:to|for)\b|"
                rf"not {_WORDS}after all|(?:we|you) {_NOT} need (?:the|that|this|those|it)\b",
            },
            anywhere={
                "change of mind": r"never\s?mind|changed? (?:my|our) minds?|second thoughts?|"
                r"on reflection|change of plans?|take (?:that |it )?back\b(?! to)|decided (?:against|not to)|"
                rf"after all(?:{_END}| and)|changed (?:their|his|her) mind|slept on it|spoke too soon|flip.flop|"
                r"i(?:'m| am)? (?:withdraw|retract|overrul)|i was wrong|(?:i|we) shouldn't have|let's not\b|"
                r"i'd rather (?:not|have|live|keep)|pretend .{0,40}never|giving up|pull(?:ing)? the plug|"
                r"we(?:'re| are) (?:abandon|dropp|scrapp|cancell?|ditch|shelv)ing",
                "going back": r"(?:we(?:'re| are)|is) back (?:to|in)\b|(?:what|how|like) (?:it was|we had)|"
                r"other way a?round|my bad|(?:is|are|been) (?:lifted|overruled|thrown away)|let me retract|"
                r"we(?:'re| are) (?:no longer|not) \w+ing|rather we didn't|shouldn't have been|"
                r"(?:that's|that is|this is|made it) worse|i'll (?:stick|stay) with",
                "regret": r"(?:was|were|is) (?:a |the )?(?:mistake|bad (?:idea|call)|wrong (?:call|move)|dead end|"
                r"overkill|premature|no.go)|(?:not|isn't|aren't) worth\b|more trouble than|no point\b|"
                rf"(?:was|were|looked) better(?:{_END}| before| when)|"
                r"(?:liked|preferred) (?:it|the) .{0,40}(?:better|when)",
                "retraction": r"(?:ignore|disregard|forget) (?:what i|my (?:last|previous|earlier))|"
                r"not what i (?:want|ask|mean)|i (?:undid|reverted|rolled back) (?:your|that|it)\b",
                "no longer wanted": rf"(?:{_NOT}|not|isn't|aren't|won't) (?:need|want|going|doing|using)"
                r".{0,60}?\bany\s?(?:more|longer)|no longer (?:need|want|requir|necessary)|"
                r"we(?: won't| will not|'re not| are not| aren't) (?:be )?(?:doing|going (?:with|ahead))|"
                r"(?:is|are|'s) (?:now )?(?:out of scope|off the table|scrapped|shelved|postponed|moot|superseded)|"
                r"no longer (?:appl|ha[sv]e? to)|descoped|(?:isn't|not) (?:happening|going to happen)\W*$|"
                r"(?:ha[sv]e? to|needs? to|can|should) (?:go|stop|come out|"
                rf"be (?:dropped|deleted|reverted))(?: now)?{_END}|"
                rf"{_WORK} (?:is|was|has been|got) (?:cancell?ed|dropped|cut|off){_END}",
                "deferred": rf"can wait(?: until| till| for|{_END})|come back to \w+ (?:later|after)|on ice\b|"
                r"back burner|(?:some other|another) (?:time|day)\b",
                "another way": r"(?:different|another) (?:approach|direction)|"
                rf"(?:how|as|way|like) it was(?: before)?{_END}|{_REQUEST} .{{0,120}}?\binstead(?:{_END}|\?)",
            },
            pairs={
                "what was asked for, and a turn": (
                    _SAID,
                    r"(?:but|not|instead|rather|wrong|never|though|too \w+|no longer|turns out|drop|skip)\b",
                ),
                "what was made, and its removal": (
                    _MADE,
                    r"(?:remove|delete|drop|kill|cut|not|get rid|take out|turn off|restore|reopen|replace|"
                    r"back(?! to))\b",
                ),
                "an earlier state, wanted again": (
                    rf"(?:the|my|your|our) {_EARLIER}",
                    rf"(?:back(?: please| pls)?|wins|was (?:right|correct|fine)){_END}",
                ),
            },
        ),
        Phrases(
            Cue.REVERSAL,
            POSSIBLE,
            commands={
                "objection": rf"(?:nope|nah|wait|hold on|hang on){_END}|no\b(?!\?)|"
                r"(?:actually|alternatively|not)\b",
                "removal or exchange": r"(?:remove|delete|get rid|replace|switch|swap|kill|restore|drop|"
                r"skip|ignore|forget|leave|stop|redo)\b",
            },
            anywhere={
                "a word of reversal": r"(?:cancel|revert|undo|roll(?:ed)?\s?back|abandon|scrap\b|postpon|"
                r"defer|discard|instead|rather|on hold|for now|later\b|any\s?more|no longer|go back)",
                "a return": r"(?:like (?:that|before)|had before|try again|back and forth|previously)",
                "not wanted": rf"{_NOT} (?:need|want|like)|(?:not|isn't|aren't) (?:needed|necessary|worth)|"
                r"overkill|(?:a|my) mistake|my bad|bad (?:idea|call)|out of scope|nobody wants|is (?:dead|off)\b",
                "a look back": rf"{_SAID}|{_MADE}|i meant|turns out|decided to|too (?:much|soon|quickly)",
            },
        ),
        Phrases(
            Cue.STANDING_INSTRUCTION,
            CLEAR,
            commands={
                "prohibition": rf"(?:{_NOT}|never),? (?!forget|{_REPORT})\w|"
                r"stop (?!working)\w+ing\b|(?<!and\s)avoid \w|(?:hands off|steer clear|quit \w+ing)\b|"
                rf"stay (?:out of|away from|inside|within)\b|leave {_WORDS}(?:alone|untouched|to me)|"
                rf"no (?!{_ABSENT})(?:(?:new|more) \w+(?:{_END}| \w+ in)|"
                r"(?:\w+ ){0,2}?(?:\w+s (?:in|on|after)|anywhere|ever)\b)",
                "habit": rf"always (?!{_REPORT})\w|remember(?: to| that|:|,)|{_NOT} forget|stick (?:to|with)|"
                r"prefer \w|default to\b|treat .{1,40} as\b|(?:bear|keep) in mind (?:for|that (?:all|every))|"
                r"assume \w|"
                r"(?:call|refer to) them .{1,40}(?:not|never)\b",
                "limit": rf"keep {_WORDS}(?:under|below|small|short|in sync|up to date)|cap {_WORDS}at\b|"
                r"one \w+(?: \w+)? (?:per|at a time)\b|(?:hard )?(?:limit of|max(?:imum)?) (?:\d|one|two|three)",
                "restriction": r"only (?:use|ever|cite|modify|edit|change|touch|commit|push|run|work|write)\b|"
                rf"(?:keep|treat) {_WORDS}(?:unchanged|intact|as is|read.only|compatible)",
                "approval first": r"(?:ask|check with|confirm with|tell me|show me|let me|run \w+ by me|"
                rf"get my)\b.{{0,60}}?\b(?:before \w|first{_END})|ask me(?: if| when|{_END})|"
                r"wait (?:for my|for me|until i)\b|check with me|tell me (?:when|if|whenever) you|"
                r"(?:if|when) you(?:'re| are)? (?:unsure|not sure|in doubt|stuck)|stop and (?:tell|ask|check)|"
                r"when i say",
                "on every occasion": r"(?:whenever|(?:every|each|any)\s?time|next time) (?:you|"
                r"i (?:paste|ask|say|give))\b|"
                r"(?:before|after) (?:every|each|any)\b|when in doubt|next time\b",
                "manner of reply": r"(?:keep (?:your )?(?:replies|answers|responses)|"
                r"(?:reply|respond|answer) (?:only )?in)\b",
            },
            anywhere={
                "from now on": r"from (?:now|here) on|(?:going|moving) forward|in future|henceforth|"
                r"for the rest of (?:this|the) (?:session|project|conversation|task)|as a rule|at all times|"
                r"until further notice|now (?:and|or) later|all future\b|"
                r"(?:that|this) (?:goes|holds|applies) (?:for|to)|"
                rf"across the board|, (?:always|ever|period|every time){_END}|throughout(?: th\w+ \w+| please|{_END})",
                "named as a rule": r"(?:house|ground|general|golden|new|hard|it a) rule|house style|(?:a|the) habit|"
                r"our (?:convention|policy|rule|standard)|policy (?:here|is)|no exceptions|non.negotiable|"
                r"how we do (?:it|things)|and nowhere else|in general\b",
                "for the whole": r"across the (?:entire|whole)|(?:for|in) (?:this|the) (?:whole|entire) \w+|"
                r"(?:each|every) time\W*$|^(?:ever|anywhere|always)\W*$|"
                r"rule of thumb|convention:|all later\b|not an option|hard (?:ceiling|limit|requirement)",
                "this, never that": r", never \w|we never (?!\w+ed|got|had|saw)|while i'm away",
                "our way": rf"we (?:use {_WORDS}(?:here|in this|\S+, not)|{_NOT} (?:use|deploy|commit|log|allow|do)\b)|"
                r"nothing (?:\w+ ){0,4}?(?:gets|goes|ships|can)\b",
                "obligation": r"(?:you|we) (?:must|should|shall|will) (?:never|always)|you (?:must|may) not|"
                r"must(?:n't| not)\b|(?:must|should|ha[sv]e? to|needs? to) (?:stay|remain|keep working)|"
                r"(?:is|are) not to be\b|you(?:'re| are) not (?:allowed )?to|"
                r"must (?:never|always)\b|should (?:never|always) be\b|"
                rf"i (?:{_NOT} want (?:you to|to see)|never want)|appreciate it if you didn't|"
                r"we (?:never|always|only) use\b",
                "forbidden": r"off.limits|under no circumstances|whatever you do|"
                r"(?:is|are) (?:frozen until|banned|forbidden|read.only (?:for|as))|(?:isn't|aren't) allowed",
                "approval": rf"without (?:asking|my (?:ok|approval|permission|say))|"
                rf"(?:unless|until) i (?:say|tell|ask|approve|confirm)|i want to {_WORDS}before\b|"
                r"(?:need|have to ask for) (?:my )?permission|without (?:checking with|waiting for approval)",
            },
            pairs={
                "an obligation, in every case": (
                    r"(?<!\bi\s)(?<!\bwe\s)(?<!\bit\s)(?:must|should(?:n't)?|ha(?:s|ve) to|needs? (?:to|an?)|"
                    r"gets (?:an?|\w+ed)|"
                    r"go(?:es)? (?:through|behind|in)|(?:is|are) (?:stored|to be))\b",
                    _ALWAYS,
                ),
                "an order, for every case": (
                    r"^(?:please |pls )?(?:use|keep|make sure|ensure|follow|cite|report|tag|log|pin|write|give me|"
                    r"exclude|include|refer|sign)\b",
                    _ALWAYS,
                ),
            },
        ),
        Phrases(
            Cue.STANDING_INSTRUCTION,
            POSSIBLE,
            commands={
                "preference": r"(?:use|keep|prefer|only|make sure|ensure|remember|important|rule|match|assume|bear|"
                r"nothing)\b",
            },
            anywhere={
                "a word of rule": rf"(?:never|always|must|(?<!\bi\s){_NOT}|shouldn't|should not|"
                r"avoid|i prefer|whenever|everywhere|throughout|in the future|"
                r"(?:in|on) this (?:repo|project|codebase)|by default|convention|consistently|at most|minimum|"
                r"no matter|source of truth|read.only|any\s?time|whatever|anything (?:you|that))\b",
                "for every case": r"(?:for|on|from|across) (?:all|every|any)\b|not spaces|my style|\w only\b|"
                r"limited to",
                "how things are done": r"^(?:all|every|any|new) \w+ |(?:has|have) to\b|"
                r"\w+s (?:go (?:in|behind|through)|come (?:with|from)|start with|live in|belongs? in|stays?)\b",
                "for all": rf"in (?:all|every)\b|only want|"
                rf"(?:every|each|all) {_WORDS}(?:needs?|should|has to|have to)\b",
                "leave as it is": r"keep (?:the|that|this) (?:old|existing|current|same)|stay as",
                "order of work": r"before (?:you|\w+ing)\b",
            },
        ),
    ),
)
