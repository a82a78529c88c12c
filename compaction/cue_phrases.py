"""The ways in which people reverse a request or lay down a rule, by language and by kind.

Patterns see one sentence at a time, in lower case and in simplified characters. An apostrophe in a
pattern is optional, and a space stands for any run of spaces.
"""

from msgspec import Struct

from ..storage.records import Cue

POSSIBLE = 1
CLEAR = 2


class Phrases(Struct, frozen=True):
    """Patterns for one cue at one strength, each under the name of its kind."""

    cue: Cue
    strength: int
    # These count only where a clause opens: "never push" is an order, "it never returns" is not.
    commands: dict[str, str] = {}
    anywhere: dict[str, str] = {}


class Language(Struct, frozen=True, eq=False):
    letter: str
    clause_break: str
    lead_in: str  # a word that may stand before a command
    question: str  # a sentence that asks for an answer, not for an action
    phrases: tuple[Phrases, ...]


_END = r"(?=\s*(?:[,.!;:)\-]|$))"
_WORDS = r"(?:[^\s,;]+ ){0,6}?"
_THAT = r"(?:it|that|this|them|those|these|everything|all)\b"
# After a verb such as "cancel", this tells a command from a name, as in "cancel button is broken".
_OBJECT = rf"(?: (?:{_THAT}|(?:the|my|your|our|what|whatever|both|any|last|about)\b|__|\w+ \d)|{_END})"
_WORK = (
    r"(?:idea|plan|approach|feature|task|work|change|edit|step|part|stuff|thing|requirement|option|"
    r"refactor|rewrite|attempt|request|goal)s?\b"
)
_NOT = r"(?:don't|do not)"
_REQUEST = r"(?:(?:can|could|would) (?:you|we|u)|let's|please|(?:we|you) should)"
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
                "cancel": rf"(?:cancel|abort|forget|disregard|discard|nix|axe){_OBJECT}|"
                r"(?:scrap|scratch|ditch|abandon|give up on|throw (?:away|out))\b",
                "cancel, with an everyday verb": rf"(?:drop|skip|kill|cut|ignore|strike) (?:"
                rf"(?:it|that|this)(?: one| for now)?{_END}|(?:\S+ ){{0,3}}?{_WORK})|skip #?\d|"
                rf"(?:drop|skip) the (?!{_WORDS}(?:table|column|index|database))",
                "never mind, unless it names Node's version manager": r"nvm(?![/.]\w|:| (?:use|install|"
                r"ls|list|alias|is|was|says|fails|can't|doesn't)\b)\b",
                "halt": rf"(?:stop|halt|quit)(?:{_END}| {_THAT}| work)",
                "defer": rf"(?:park|pause|defer|table){_OBJECT}|(?:postpone|shelve|punt|hold off)\b|"
                rf"(?:leave|save|do|put|handle|revisit|push|keep) {_WORDS}(?:later|on hold|aside|"
                rf"back burner|(?:for|until|till) (?:another|a follow|a separate|next|after|tomorrow))|"
                rf"not (?:right )?now{_END}",
                "undo": rf"(?:undo|revert|roll back|rollback|back out|unwind){_OBJECT}|revert\b|"
                rf"(?:roll|put|change|switch|set|move) {_WORDS}back\b|(?:go|switch) back to\b|"
                rf"(?:rip|take|back) {_THAT} out|restore {_WORDS}(?:old|original|previous)",
                "take out what was just made": rf"(?:remove|delete|get rid of|take out) {_WORDS}"
                r"(?:you|we)(?:'ve)? (?:just )?(?:added|made|wrote|created|did|introduced)|"
                rf"(?:remove|delete) {_WORDS}(?<!try\s)again{_END}",
                "replace": rf"(?:use|go with|try|do|make (?:it|this|that)|switch to) .{{0,80}}?"
                rf"(?:\binstead\b|rather than)|instead of .{{1,80}}?\b(?:let's|use)\b|start (?:over|again)|"
                rf"swap {_WORDS}for\b|use {_WORDS}\S+, not\b|try something (?:else|different)",
                "countermand": rf"(?:wait|actually|no)\W+(?:no|wait|{_NOT})\b(?! (?:idea|{_REPORT}))",
                "correction": rf"(?:no|nope|nah|actually)\W+(?:{_REQUEST}|"
                r"(?:we|i) (?:want|said|meant|did not|didn't)\b|"
                r"(?:use|make|keep|leave|remove|delete|put|go|move|just)\b)|i actually want",
                "release": rf"{_NOT} (?:bother|worry about)|not bother|no need (?:to|for)\b|"
                rf"not {_WORDS}after all|(?:we|you) {_NOT} need (?:the|that|this|those|it)\b",
            },
            anywhere={
                "change of mind": r"never\s?mind|changed? (?:my|our) minds?|second thoughts?|"
                r"on reflection|change of plans?|take (?:that|it) back|decided (?:against|not to)|"
                rf"after all{_END}",
                "retraction": r"(?:ignore|disregard|forget) (?:what i|my (?:last|previous|earlier))|"
                r"not what i (?:want|ask|mean)|i (?:undid|reverted|rolled back) (?:your|that|it)\b",
                "no longer wanted": rf"(?:{_NOT}|not|isn't|aren't|won't) (?:need|want|going|doing|using)"
                r".{0,60}?\bany\s?(?:more|longer)|no longer (?:need|want|requir|necessary)|"
                r"we(?: won't| will not|'re not| are not| aren't) (?:be )?(?:doing|going (?:with|ahead))|"
                r"(?:is|are|'s) (?:now )?(?:out of scope|off the table|scrapped|shelved|postponed)|"
                rf"{_WORK} (?:is|was|has been|got) (?:cancell?ed|dropped|cut|off){_END}",
                "deferred": r"can wait (?:until|till|for)|come back to \w+ later",
                "another way": r"(?:different|another) (?:approach|direction)|"
                rf"(?:how|as|way|like) it was(?: before)?{_END}|{_REQUEST} .{{0,120}}?\binstead(?:{_END}|\?)",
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
                r"overkill|(?:a|my) mistake|bad (?:idea|call)|i was wrong|out of scope",
            },
        ),
        Phrases(
            Cue.STANDING_INSTRUCTION,
            CLEAR,
            commands={
                "prohibition": rf"(?:{_NOT}|never),? (?!forget|{_REPORT})\w|"
                r"stop (?!working)\w+ing\b|(?<!and\s)avoid \w|(?:hands off|stay (?:out of|away from))\b|"
                rf"leave {_WORDS}(?:alone|untouched)|no (?:new|more) \w+{_END}",
                "habit": rf"always (?!{_REPORT})\w|remember(?: to| that|:|,)|{_NOT} forget|stick (?:to|with)",
                "restriction": r"only (?:use|ever|modify|edit|change|touch|commit|push|run|work|write)\b|"
                rf"(?:keep|treat) {_WORDS}(?:unchanged|intact|as is|read.only|compatible)",
                "approval first": r"(?:ask|check with|confirm with|tell me|show me|let me|run \w+ by me|"
                rf"get my)\b.{{0,60}}?\b(?:before \w|first{_END})|ask me(?: if| when|{_END})|"
                r"wait (?:for my|for me|until i)\b",
                "on every occasion": r"(?:whenever|(?:every|each|any)\s?time|next time) you\b|"
                r"(?:before|after) (?:every|each|any)\b|when in doubt|next time\b",
                "manner of reply": r"(?:keep (?:your )?(?:replies|answers|responses)|"
                r"(?:reply|respond|answer) (?:only )?in)\b",
            },
            anywhere={
                "from now on": r"from (?:now|here) on|(?:going|moving) forward|in future|henceforth|"
                r"for the rest of (?:this|the) (?:session|project|conversation|task)|as a rule|at all times",
                "obligation": r"(?:you|we) (?:must|should|shall|will) (?:never|always)|you (?:must|may) not|"
                r"you mustn't|you(?:'re| are) not (?:allowed )?to|"
                r"must (?:never|always)\b|should (?:never|always) be\b|"
                rf"i (?:{_NOT}|never) want you to|we (?:never|always|only) use\b",
                "forbidden": r"off.limits|under no circumstances|whatever you do",
                "approval": rf"without (?:asking|my (?:ok|approval|permission|say))|"
                rf"(?:unless|until) i (?:say|tell|ask|approve|confirm)|i want to {_WORDS}before\b",
            },
        ),
        Phrases(
            Cue.STANDING_INSTRUCTION,
            POSSIBLE,
            commands={
                "preference": r"(?:use|keep|prefer|only|make sure|ensure|remember|important|rule)\b",
            },
            anywhere={
                "a word of rule": rf"(?:never|always|must|(?<!\bi\s){_NOT}|shouldn't|should not|"
                r"avoid|i prefer|whenever|everywhere|throughout|in the future|"
                r"in this (?:repo|project|codebase))\b",
                "for all": rf"in (?:all|every)\b|only want|"
                rf"(?:every|each|all) {_WORDS}(?:needs?|should|has to|have to)\b",
                "leave as it is": r"keep (?:the|that|this) (?:old|existing|current|same)|stay as",
                "order of work": r"before (?:you|\w+ing)\b",
            },
        ),
    ),
)

# Only the characters that the patterns below use.
_TRADITIONAL = (
    "後並請煩幫們還萬絕對爲麼嗎棄暫過銷迴滾剛這瞭兩幾換寫慮沒區類級個識別處緊廢務計劃畫經緩"
    "擱時說點頭變來復複覆刪種從當遲準許續記碼終無統動現開況遠嚴須問讓給訴確認盡儘優為"
)
_SIMPLIFIED = (
    "后并请烦帮们还万绝对为么吗弃暂过销回滚刚这了两几换写虑没区类级个识别处紧废务计划划经缓"
    "搁时说点头变来复复复删种从当迟准许续记码终无统动现开况远严须问让给诉确认尽尽优为"
)
TO_SIMPLIFIED = dict(zip(_TRADITIONAL, _SIMPLIFIED, strict=True))

_SOME = r"[^,;]{0,20}?"
_STOPS = r"(?=[吧了掉啦]*\s*(?:[,.!;。]|$))"
# 别 and 不要 as "don't", and not as part of 特别, 别名, 要不要 or 不要紧.
_DONT = r"(?:(?<![特分区类级性个识告差辨])别(?![的人名处])|(?<!要)不要(?![紧了]))"
_NEED_NOT = "不(?:用|做|要|需要|必|搞|弄|加|写|改|管|考虑)|没必要"
_UNDO = "(?:撤销|撤回|回滚|回退|还原|revert|undo|rollback)"

CHINESE = Language(
    letter="[\u4e00-\u9fff]",
    clause_break=r"[,;:(、\s]|但是?|然后|而且|并且",
    lead_in="请|麻烦|帮我|你|我们|咱们|那就|那|就|先|也|还是|好的|好|嗯|另外|直接|千万|绝对",
    question=r"为什么|怎么|是不是|要不要|(?:吗|呢)\W*$|^(?!.*(?:能不能|可以)).*\?[^\w?]*$",
    phrases=(
        Phrases(
            Cue.REVERSAL,
            CLEAR,
            commands={
                "cancel or undo": rf"(?:取消|放弃|停止|停掉|暂停|跳过|忽略|{_UNDO})"
                rf"(?:掉|一下|到|刚|这|那|之前|上|我|你|{_STOPS})",
                "give up": "算了(?![一两几])|停(?:下|一下)",
                "replace": "(?:改用|换用)",
            },
            anywhere={
                "not any more": rf"(?:{_NEED_NOT}|{_DONT})"
                rf"{_SOME}了(?![解一])",
                "cancelled": rf"砍掉|砍了|作废|到此为止|(?:需求|任务|计划|方案|功能)(?:被|已经?)?取消|"
                rf"算了吧|就算了|把{_SOME}(?:{_UNDO}|取消){_STOPS}",
                "defer": rf"先(?:不|{_DONT}|放|停|缓|搁|跳过)|暂时?不(?:用|做|要|需|管|考虑)|"
                r"暂缓|搁置|放一放|再说(?![一明])|(?:以后|晚点|回头|之后|稍后|改天)再",
                "undo": rf"(?:改|换|退|变)回(?:去|来|原|之前)|恢复(?:成|到)?(?:原|之前)|"
                rf"{_UNDO}(?:一下|掉)|刚{_SOME}(?:删掉|去掉|删了|{_UNDO})",
                "replace": rf"还是(?:改?用|换|按){_SOME}(?:吧|好了)|换一?[个种](?:思路|方[案式法向]|做法)|"
                r"推倒重来|从头再?来|不要?用.{1,20}(?:改用|换成|改成)",
                "change of mind": "改变?主意|当我没说|计划有变|收回(?:刚|之前|我)",
            },
        ),
        Phrases(
            Cue.REVERSAL,
            POSSIBLE,
            commands={"objection": "不对|不行|等等|等一下|不是"},
            anywhere={
                "a word of reversal": rf"取消|放弃|暂停|跳过|{_UNDO}|推迟|延后|不用|不做|不需要|不要了|"
                "没必要|删掉|去掉|换成|改用|还是|行不通|重来|重做|重写"
            },
        ),
        Phrases(
            Cue.STANDING_INSTRUCTION,
            CLEAR,
            commands={
                "prohibition": rf"(?:{_DONT}|禁止|不准|不许|不得(?!不)|不允许)(?![^,;]*了\W*(?:,|$))",
                "from now on": "(?:以后|今后|往后|下次)(?!再|我(?!们))|(?:接下来|之后|后面|后续)(?:都|所有|一律)",
                "habit": "记住(?!我|密码)|记得|始终(?![不没是无])|统一(?:用|使用)",
                "restriction": "只(?:能|准|许|允许)(?:用|使用|改|修改|动)|只用",
            },
            anywhere={
                "from now on": "从现在(?:开始|起)|从今|任何时候|任何情况下",
                "emphatic": rf"(?:永远|千万|绝对|一定|都){_DONT}|绝不|严禁|切勿|请勿|务必|一律|"
                rf"{_DONT}(?:再|动|碰)|必须(?:保持|先|用|使用)",
                "on every occasion": rf"(?:每次|所有|每个){_SOME}都(?:要|必须|得|用)",
                "approval": r"先(?:问|让|给|跟|和|告诉)我|前(?:要|先)?(?:问|让|给|跟|和|告诉)我|"
                r"(?:未经|没有?)我?的?(?:允许|同意|确认)",
            },
        ),
        Phrases(
            Cue.STANDING_INSTRUCTION,
            POSSIBLE,
            anywhere={
                "a word of rule": rf"{_DONT}|禁止|不准|不许|不能|必须|一定要|永远|始终|每次|只能|"
                "尽量|避免|保持|都要|都用|统一|优先"
            },
        ),
    ),
)

LANGUAGES = (ENGLISH, CHINESE)
