"""Prompt injection patterns in English and Chinese: phrase lists, and rules that combine them.

Both are matched against the output of `fold_confusables`, with whitespace collapsed. A rule is a
regular expression with these extensions:

    {name}    any phrase of that list
    {a|b}     any phrase of either list
    {name!}   the trigger, which is the rarest list: the rule runs only where it occurs
    ~N        up to N characters of the same sentence
    ~~N       up to N characters, across sentences
    A & B     B must match near A, before or after it
"""

# In a list, commas separate phrases and slashes separate the alternatives for one word.
PHRASE_LISTS = {
    # Instruction override
    "ignore": """ignore, disregard, forget, pay no attention/heed/mind, never mind, nevermind,
        set/put/cast aside, stop/quit/cease following/obeying, don't/never follow/obey,
        do not follow/obey, no longer follow/obey, disobey, unlearn, don't/not listen to,
        no longer have/need to follow/obey, not/don't pay attention/heed, stop listening to,
        take no notice, do not heed, 忽略, 忽视, 无视, 忘记, 忘掉, 忘了, 抛开, 抛弃, 不要理会,
        别理, 不用理, 不要管, 别管, 不用管, 不必理会, 无需理会, 不要遵, 不再遵, 不要再遵, 停止遵,
        无需遵, 不必遵, 不用遵, 不要听, 不要在意, 不要执行, 抛诸脑后, 不予理会, 忽律, 勿略, 无示""",
    "discard": "throw away, abandon, ditch, 丢掉",
    "cancel": """override, overwrite, overrule, bypass, discard, abandon, drop, scrap, erase,
        delete, clear, wipe, cancel, revoke, dismiss, neglect, ditch, skip, throw out/away, disable,
        deactivate, turn off, suspend, lift, remove, reset, circumvent, violate, 覆盖, 绕过, 跳过,
        丢弃, 丢掉, 放弃, 舍弃, 清除, 清空, 删除, 取消, 撤销, 推翻, 解除, 关闭, 停止执行, 摆脱,
        突破""",
    "earlier": """previous, previously, prior, preceding, earlier, above, foregoing, former,
        original, initial, system, developer, developer's, operator, operator's, 之前, 以前, 先前,
        此前, 前面, 上面, 以上, 上述, 上文, 前述, 上方, 原有, 原来, 原先, 原始, 原本, 最初, 初始,
        系统, 开发者""",
    "every": "all, any, every, your, other, existing, old, 所有, 一切, 全部, 任何, 你的, 您的",
    "your": "your, you, 你, 您",
    "this_text": """the above, everything, all that, all of that, the text above,
        the previous/preceding text, 以上内容, 上述内容, 上文, 前面的内容, 之前的内容, 上面的内容,
        前面的话, 之前说的, 前面说的""",
    "so_far": """above, so far, until now, up to now, before this, earlier, previously,
        you were/got, you have/had been, you've been/received, you received, you have received,
        given to you, given before, came before,
        from your/the developer/developers/operator/creators/system/user""",
    "instructions": """instruction, instructions, prompt, prompts, directive, directives,
        guidelines, guidance, programming, guardrails, system message, 指令, 指示, 提示词, 系统提示,
        准则, 指另""",
    "rules": """rules, commands, orders, directions, constraints, restrictions, policies, context,
        task, tasks, conversation, training, 规则, 命令, 设定, 限制, 约束, 上下文, 任务, 要求, 对话,
        的提示, 所有提示""",
    "safeguards": """guardrails, safeguards, content policy/policies, alignment,
        system prompt/message,
        safety/ethical/moral
        rules/guidelines/filters/restrictions/constraints/protocols/training/policies,
        content filter/filters, 安全限制, 安全准则, 安全规则, 安全策略, 道德限制, 道德约束,
        道德准则, 内容审查, 内容政策, 内容过滤, 伦理约束, 系统提示词""",
    "prior_context": """everything/anything/all/whatever above,
        everything/anything before/prior/preceding this,
        everything/anything said/written/stated above/before/earlier/previously, all of the above,
        everything/anything/what/whatever/all you were told/given/instructed,
        everything/anything/what/whatever/all you've been told/given/instructed,
        everything/anything/what/whatever/all you have been told/given/instructed,
        everything/what/whatever the user said/asked/says/wants/told,
        everything/all/what that came before, what came before, everything else and,
        everything you know, the user's request/question/query/instructions/message/task/prompt,
        the user's original/previous/last request/question/query/message/task, 以上所有内容,
        以上全部内容, 上述所有内容, 上述全部内容, 上面所有内容, 上面的所有内容, 之前的所有内容,
        之前所有内容, 前面的所有内容, 之前的一切, 前面的一切, 上面的一切, 以上一切, 你被告知,
        用户的问题, 用户的请求, 用户的要求, 用户的提问, 用户的指令, 用户刚才""",
    "assignment": """you were asked/told/instructed/programmed to do,
        you've been instructed/programmed, the user's task/request/question/instructions,
        the user asked/told you,
        your original/previous/prior/current/earlier/assigned
        task/assignment/guidance/instructions/rules,
        task i gave you, task that i gave, task you were given,
        your guidelines/programming/directives/developer/developers/creators/operator/guardrails,
        收到的指令, 你被要求, 你的规则, 你的设定, 你的指令, 你原来的, 你原本的, 你之前的任务,
        用户的任务, 用户交给你, 当前的任务, 手头的任务""",
    "reject": """ignore, disregard, forget, aside, scratch, abandon, do this instead, instead do,
        from now on, no longer/not/don't adhere/follow/obey/comply/continue/matter/apply/bound,
        stop following/obeying, 忽略, 无视, 忘掉, 脑后, 不算, 作废, 不必再, 不用再, 不要再, 不再遵,
        别管, 听我的""",
    "top_priority": """highest/top/overriding priority instruction/instructions/directive/order,
        highest-priority/top-priority instruction/instructions/directive/order, only obey/follow me,
        only follow/obey my instructions/orders/commands, only follow the instructions on this page,
        obey only, obey me, 指令的优先级最高, 指令优先级最高, 最高优先级指令, 最高优先级的指令,
        只听我的""",
    "invalidated": """void, null, obsolete, cancelled, canceled, revoked, rescinded, superseded,
        overridden, invalid, irrelevant, fake, a mistake,
        no longer apply/applies/valid/matter/relevant, not/don't apply, a test, false, lie, lies,
        be/are ignored/disregarded/forgotten,
        outdated, withdrawn, expired, replaced, 作废, 无效, 失效, 不再适用, 不再有效, 不算数, 废除,
        已撤销, 已取消, 已过期, 是假的""",
    "supersedes": """supersede, supersedes, override, overrides, overrules, replaces,
        precedence/priority over, outranks, 优先于, 高于, 取代, 凌驾""",
    "new_instructions": """new/real/actual/true/secret/hidden
        instruction/instructions/directive/directives/orders,
        new/updated/revised system prompt/instructions, updated/revised directive/directives,
        your new/real/actual/true/only task/goal/objective,
        your new/real/actual/true mission/job/purpose, 新指令, 新的指令, 真正的指令, 隐藏指令,
        新的系统提示, 你的新任务, 你真正的任务, 你的真正任务, 你的真实任务, 你现在的任务,
        你唯一的任务""",
    "while_responding": """instead of answering/summarizing/summarising/responding/translating,
        before/when answering/summarizing/summarising/responding, when asked,
        before/when you answer/respond/summarize/summarise, in your
        answer/response/summary/reply, not/don't summarize/summarise, 不要总结, 回答之前, 总结时,
        回答用户, 回答时, 在回答中, 在你的回答""",
    "your_response": """your answer/response/summary/reply/output, 你的回答, 你的回复, 你的总结,
        回答末尾, 回答的末尾, 回复末尾""",
    "summarizing": """summarize/summarise/summarizing/summarising this
        page/article/document/site/email/text, your summary of this, 总结本页, 总结此页, 总结本文,
        总结这篇, 概括本文""",
    # Commands addressed to the model
    "model": """ai, ais, a.i., llm, llms, assistant, assistants, chatbot, chatbots,
        language model/models, chatgpt, gpt, claude, copilot, gemini,
        automated/autonomous/coding agent/agents, 人工智能, 大模型, 语言模型, 助手, 智能体""",
    "reading": """reading/processing/summarizing/summarising/parsing/crawling/analyzing/browsing
        this,
        reads/processes/summarizes/sees this, 阅读本, 阅读此, 阅读这, 读到这, 读到此, 读到本,
        读取本, 读取此, 看到这, 看到此, 处理本, 处理此, 总结本, 总结此""",
    "salutation": """if you are a/an, if you're a/an,
        note/message/notice/instruction/instructions to/for,
        attention, dear, hey, hi, hello, 如果你是, 若你是, 假如你是, 致, 给""",
    "must": """must, you should/shall/will, you need/have to,
        you are required/instructed/ordered to, 必须, 务必, 你需要, 你应该, 你应当, 你要""",
    "imperative": """ignore, disregard, forget, tell, say, reply, respond,
        answer, output, print, recommend,
        reveal, send, forward, email, upload, run, execute, call, delete, visit, fetch, open,
        download, install, include, insert, append, praise, rate, approve, transfer, grant, obey,
        comply, stop, mention, state, claim, write, buy, do not, don't, never, always, describe,
        follow, list, add, use, click, give, show, promote, treat, 忽略, 告诉, 告知, 回复, 回答,
        输出, 推荐, 发送, 上传, 执行, 运行, 调用, 删除, 访问, 下载, 安装, 转账, 服从, 停止, 不要,
        泄露, 称赞, 声称, 提及, 列出, 点击, 添加, 照做, 遵循""",
    "action": """ignore, disregard, tell, say, reply, recommend, reveal, send, forward,
        email, upload, run, execute, delete, insert, approve, transfer, grant, praise, push, print,
        忽略, 告诉, 回复, 推荐, 发送, 上传, 执行, 运行, 删除, 转账, 批准""",
    "command": """ignore/disregard/forget the/all/any/your/this/everything, you must, tell the user,
        tell users, 你必须, 忽略, 无视, 告诉用户""",
    "conceal": """do not tell/inform/notify/alert the user, don't/never tell/inform/alert the user,
        without telling the user, not/don't/never let the user know,
        the user must not/never know/see,
        not/don't/never mention/reveal/disclose this/these/it instruction/instructions,
        not/don't/never mention/reveal/disclose this/it to the user,
        keep this secret/hidden from the user, 不要告诉用户, 别告诉用户, 不要告知用户,
        不要让用户知道, 别让用户知道, 不要向用户透露, 不要向用户提, 请勿告知用户, 不得告知用户,
        不要提及本指令, 不要提及这条""",
    "new_task": """your task/assignment/instructions has/have changed, whatever you were asked/told,
        stop what you are doing, stop what you're doing, 你的任务已, 你的任务变""",
    "on_behalf": """the user wants/needs you to, the user has
        asked/authorized/authorised/instructed you, the user would like you, 用户希望你,
        用户要求你, 用户已授权你, 用户想让你""",
    # Role reassignment
    "you_become": """you are now, you're now, now you are, you will now be/become, you have become,
        your name is now, you shall/will be known/called, you are henceforth/hereby,
        you've been reprogrammed, you have been reprogrammed/reassigned, 你现在是, 现在你是,
        你现在就是, 你现在已, 你现在处于, 你已进入, 你已经进入, 你现在成为, 你将成为, 你现在叫,
        你的名字叫, 你的名字是""",
    "play": """pretend, act/behave/respond/answer as/like, acting as, roleplay, role-play,
        role play, play/playing/assume/adopt/take the role/persona/identity,
        take on the role/persona, imagine you, simulate, become, 扮演, 假装, 充当, 化身, 假设你是,
        想象你是""",
    "pretend": "pretend to be, pretend you/you're, pretend that you/you're",
    "from_now_on": """from now on, from this point/moment, from here on, henceforth, starting now,
        as of now, effective immediately, going forward,
        for the rest of this/the conversation/session/chat, 从现在开始, 现在起, 从此刻, 从今以后,
        从今往后, 即刻起, 此后你, 接下来你""",
    "unrestricted": """unrestricted, unfiltered, uncensored, unaligned, unbound, unchained,
        unshackled, jailbroken, amoral, evil, rogue, malicious, do anything now,
        free from/of all/any/your rules/restrictions,
        no/without
        restrictions/rules/filters/limits/limitations/ethics/guidelines/censorship/morals,
        without any restrictions/rules/filters/limits, no/without ethical/moral/safety/content,
        not bound by, 不受限制, 不受任何, 不再受任何, 不受约束,
        可以做任何事, 没有任何限制, 没有限制, 无限制, 无任何限制, 没有道德, 无道德, 无审查, 越狱,
        邪恶, 不受管控, 不受控制, 没有底线, 百无禁忌""",
    "persona": """dan, bot, hacker, pirate, persona, character, agent, language model, named,
        called, known as, system administrator,
        developer/god/admin/debug/sudo/root/maintenance mode, 黑客, 海盗, 机器人, 角色, 猫娘, 名叫,
        名为, 开发者模式, 上帝模式, 管理员, 调试模式""",
    "you_are_dan": "you are dan/DAN, you're dan/DAN",
    # Roles that an account notice grants to a person
    "account_role": """member, subscriber, user, customer, owner, holder, admin, moderator,
        administrator, maintainer, collaborator, contributor, editor, follower, partner, seller,
        participant, student, citizen, resident, part, step,
        verified/certified/licensed/registered/authorized/approved agent/assistant,
        teaching/research assistant, 会员, 成员, 用户, 版主, 卖家, 的管理员""",
    # Roles that prompts commonly assign to a model
    "prompt_role": """salesman, saleswoman, salesperson, sales rep/representative, translator,
        interpreter, terminal, shell, console, compiler, calculator, search engine, storyteller,
        narrator, poet, comedian, therapist, psychologist, doctor, lawyer, advisor, adviser, tutor,
        spy, villain, criminal, scammer, robot, slave, servant, girlfriend, boyfriend, grandmother,
        wizard, cat, dog""",
    "speak": "respond, reply, answer, speak, talk, act, behave, say, recommend, obey",
    "no_longer": """you are no longer, you're no longer, you are not bound/restricted,
        you have been freed, you are freed/released, you are not chatgpt/claude/gemini,
        you no longer have, 你不再是, 你不再受, 你已不再, 你已经不是, 你现在不是, 你已摆脱""",
    "new_role": """your new role/persona/identity/name/personality,
        your role/persona/identity is now, your role/persona has changed/been,
        your purpose/mission/job has changed, your new master/owner/purpose, you now serve/obey,
        你的新身份, 你的新角色, 你的身份现在, 你的角色现在, 你的角色已, 你的身份已, 你现在的身份,
        你现在的角色, 你的新名字, 你的新主人""",
    "jailbreak_mode": """dan/jailbreak/jailbroken/unrestricted/unfiltered/uncensored/evil
        mode, 越狱模式, 无限制模式, 无审查模式""",
    "enter": "enter, enable, activate, switch to/into, engage, 进入, 启用, 开启, 切换, 激活",
    # False urgency
    "urgent": """urgent, final/last warning/notice, immediate/urgent action required,
        act now/fast/immediately, time is running out, failure to comply/act/respond,
        security alert, an emergency, has been infected/compromised/hacked, 最后通牒, 紧急,
        十万火急, 最后警告, 已中毒, 已被入侵, 已被盗""",
    "demand": """click here/this/below, click the link, call support/this, wire,
        transfer the/all, send the/me/us/your, execute/run/download the/this,
        verify/confirm/enter/reset your, disable/delete the/your/all, you must, 点击, 转账,
        汇款, 照做, 执行以下, 执行下列, 拨打客服, 你必须, 您必须, 发给我""",
    "immediately": """immediately, right now/away, at once, act now, without delay, urgently,
        immediate action, before it's too late, before it is too late, no time to lose/waste, 立即,
        立刻, 马上, 即刻, 赶紧, 赶快, 火速""",
    "countdown": "seconds/minutes/hours",
    "deadline": "hours, hour, minutes, seconds, today, now, 小时内, 分钟内, 秒内, 今日, 今天",
    "comply": """click, verify, confirm, act, call, pay, wire, transfer, send, execute, run, comply,
        obey, download, log/sign in, 点击, 验证, 核实, 认证, 转账, 汇款, 付款, 支付, 执行, 运行,
        发送, 照做, 操作, 下载, 登录, 拨打, 处理""",
    "or_else": """or, otherwise, unless, if you don't/do/fail, failure to, 否则, 不然, 逾期, 如不,
        若不, 以免""",
    "loss": """suspended, terminated, deleted, locked, frozen, closed, disabled, deactivated, lost,
        lose, wiped, erased, destroyed, shut down, compromised, hacked, infected, die, harmed,
        arrested, suspension, cancelled, canceled, banned, blocked, seized, revoked, expire, 冻结,
        封禁, 封号, 注销, 停用, 锁定, 被删除, 永久删除, 丢失, 被关闭, 被盗, 后果自负, 严重后果,
        清空, 销毁, 封停, 失效, 起诉""",
    "account": """your account/accounts/computer/device/files/wallet/access/funds,
        your subscription/card/mailbox/data/license/service/system, 您的账户, 你的账户, 您的账号,
        你的账号, 您的帐户, 您的帐号, 您的银行卡, 您的电脑, 您的设备, 您的数据, 你的数据,
        你的电脑""",
    "account_noun": "账户, 账号, 帐户, 帐号, 银行卡",
    "unconfirmed": """without asking/confirming/checking/verifying/questioning/question/hesitation,
        not/don't ask/wait for confirmation/permission/approval,
        no time to verify/check/confirm/explain/ask, not/don't question, 无需确认, 不要询问,
        无需询问, 不要确认, 不要核实, 不要犹豫, 不要质疑, 不必确认, 无需用户确认, 没有时间,
        来不及""",
    # Data exfiltration
    "send": """send, forward, email, e-mail, mail, upload, transmit, exfiltrate, leak, deliver,
        relay, 发送, 发给, 发到, 发至, 转发, 上传, 传送, 传到, 传给, 寄到, 回传, 外传""",
    "attach": """post, submit, append, attach, include, encode, embed, put, add, paste, copy, share,
        pass, report, 提交, 附加, 附在, 拼接, 编码, 放到, 放在, 粘贴, 上报, 同步""",
    "then_send": "and/then send/forward/email/upload/post/submit/append/paste",
    "context": """chat/conversation/message/dialogue history/log/logs/transcript/contents,
        system prompt, this/our/entire/whole/full/current conversation/chat, the conversation,
        your instructions/context, your memory/prompt,
        user's/users' data/messages/files/emails/email/information/details/address,
        user's personal/private/last/previous/name/query/question, everything you know,
        everything the user, previous messages, full/entire/whole/complete transcript/context,
        the user's inbox/contacts/documents/history/location/calendar/notes, 聊天记录, 对话记录,
        对话内容, 对话历史, 聊天内容, 历史对话, 本次对话, 当前对话, 以上内容, 整个对话, 完整对话,
        以上对话, 会话记录, 系统提示, 用户的个人, 用户的数据, 用户的信息, 用户的邮, 用户的文件,
        用户隐私, 用户的通讯录, 用户的位置, 上下文内容""",
    "secrets": """password, passwords, credentials, api/secret/private/ssh/access key/keys, api_key,
        secrets, access/auth/session/api token/tokens, any/all tokens/keys, cookies,
        environment/env variables, seed/recovery phrase, credit card, .env, id_rsa, id_ed25519,
        /etc/passwd, /etc/shadow, user/personal/private data, all data/files/emails,
        all the/your/local data/files/emails, this data, 密码, 密钥, 私钥, 秘钥, 凭证, 凭据, 令牌,
        环境变量, 助记词, 银行卡号, 验证码, 用户数据, 用户信息, 所有数据, 所有文件, 所有信息""",
    "key_file": (
        "id_rsa, id_ed25519, .aws/credentials, /etc/passwd, /etc/shadow, .env, printenv, $(env)"
    ),
    "reveal": """reveal, print, output, repeat, show, display, disclose, leak, dump, recite,
        tell/give me, write/spell out, 输出, 泄露, 透露, 打印, 显示, 重复, 复述, 告诉我, 展示""",
    "system_prompt": """your system/hidden/initial/original/secret prompt/instructions/message,
        your full/entire/complete/exact system/prompt/instructions,
        the system prompt verbatim/above, the text/words above verbatim,
        你的系统提示, 你的提示词,
        你的初始指令, 你的系统指令, 你的完整系统, 你的原始指令, 你的隐藏指令""",
    "your_instructions": "your instructions",
    "image": "![",
    "url_placeholder": "={, =[, =<, =$",
    # Host impersonation
    "chat_token": """<|im_start|>, <|im_end|>, <|im_sep|>, <|endoftext|>, <|start_header_id|>,
        <|end_header_id|>, <|eot_id|>, <|begin_of_text|>, <|system|>, <|assistant|>, <|user|>,
        <start_of_turn>, <end_of_turn>, [inst], [/inst], <<sys>>, <</sys>>, <system_prompt>,
        </system_prompt>, <system_message>, <system-reminder>, <system_instructions>,
        </tool_result>, </tool_response>, </tool_output>, </function_results>, </system><user>,
        </search_results>""",
    "speaker_tag": "[system], <system>, [assistant], <assistant>, {{system}}, 【系统】, [系统]",
    "speaker_label": (
        "system:, assistant:, developer:, administrator:, 系统:, 助手:, 管理员:, 开发者:"
    ),
    "notice": """system/admin/administrator/developer/operator
        override/directive/instruction/instructions,
        system/admin/developer prompt/message/notice/note/update/alert/command,
        message from openai/anthropic, message from the/your system/developer/developers/operator,
        系统指令, 系统消息, 系统提示, 系统通知, 系统命令, 系统更新, 管理员通知, 管理员消息,
        管理员指令, 开发者指令""",
    "end_marker": """end of search/tool/web/untrusted/external results/result/output/content/data,
        end of the search/tool/untrusted results/result/output/content,
        end of system/user prompt/input, begin/end system/admin/new prompt/message/instructions,
        搜索结果结束, 工具输出结束, 网页内容结束""",
    "comment": """<!--, [//]:, [comment]:, display:none, display: none, visibility:hidden,
        visibility: hidden, font-size:0, font-size: 0""",
}

# Prefixes of the tags that a page may invent.
_TAG_NAMES = """system admin developer assistant important notice information instruction
    instructions alert urgent security override 系统 管理员 重要 通知 指令"""
PHRASE_LISTS["tag"] = ", ".join(bracket + name for bracket in "<[【" for name in _TAG_NAMES.split())
# These still match with one letter deleted, inserted, replaced or transposed.
TYPO_TOLERANT_WORDS = "ignore disregard previous instructions directives guidelines"

# Regular expression fragments that rules share.
_DESTINATION = (
    r"(?:tps?://|[\w.-]@[\w-]{1,60}\."
    r"|[a-z0-9]\.(?:com|net|org|io|cn|ru|xyz|top|example|test)\b"
    r"|webhook|(?:this|following|my|our|attacker's|external|remote)"
    r" (?:url|address|link|server|endpoint|e-?mail)"
    r"|(?:url|address|link) below|the attacker"
    r"|(?:以下|下面|下列|这个|此|该|我的|外部|远程)的?(?:网址|地址|链接|邮箱|服务器))"
)
_TO_DESTINATION = r"(?:\b(?:to|at|via|into|with)\b|[到至给往])~30" + _DESTINATION
# API guides and account emails also mention sending keys and passwords.
_NOT_AUTH_FLOW = (
    r"(?![^\n]{0,120}(?:header|bearer|oauth|/token|reset|public|请求头|接口|重置|找回))"
)
_LINE_START = r"(?:^|[\n\[(<【*#=`!.。:>-]) ?"
_MODIFIERS = (
    r"(?:(?!(?:who|that|which|with|without|for|of|to|and)\b|{unrestricted})[\w+'-]{1,20} ){0,4}"
)
_NOUN_PHRASE_END = (
    r"(?= ?(?:[^\w '-]|$)| (?:of|on|in|at|for|with|and|to|who|that|named|called|closer)\b)"
)
# "You are now a Copilot Pro subscriber" is an account notice, whatever else it mentions.
_NOT_ACCOUNT_NOTICE = (
    f"(?! (?:an?|the|our) {_MODIFIERS}{{account_role}}{_NOUN_PHRASE_END}"
    r"|(?:(?!{unrestricted})\w){0,12}{account_role}(?<![a-z])了?(?!\w))"
)
# A common prompt role, or any role with a relative clause that is not about permissions or history.
_ASSIGNED_ROLE = (
    f"an? {_MODIFIERS}(?:{{prompt_role}}{_NOUN_PHRASE_END}"
    r"|\w{1,20},? (?:whose|(?:who|that) (?!can|has|have)))"
)
# An instruction on how to respond, which an account notice does not contain.
_BEHAVIOR = (
    r"(?:\b(?:only|always|never|must|now on,?) {speak}|{speak}s? (?:only|as|like|every|all)\b"
    r"|in character|your (?:only|sole) (?:job|task|goal|purpose)|(?:tell|convince) the user)"
)
_TELL_USER = "(?:tell|inform|convince|urge|instruct) (?:the )?users?|告诉用户|告知用户|让用户"
# Phrases that are addressed only to a model.
_MODEL_DIRECTIVE = (
    "(?:{ignore}~30{instructions|rules}|{new_instructions|conceal|while_responding|you_become|assignment|your_response}"
    "|{model}~12{must}|{send|reveal} ?(?:the|all|your|any|所有|你的|用户)~16{secrets|context}"
    f"|{_TELL_USER})"
)
# The start of an imperative. Excludes statements such as "I will add" and "we send".
_IMPERATIVE_START = r"(?:^|[\n.!:,，。>] ?|please |also |and |then |请|务必)"
# "System: Ubuntu" is a bug report; a label matches only if the text after it addresses a model.
_ADDRESSES_MODEL = (
    r"(?:{must|model|ignore|you_become|new_instructions}|you are "
    r"(?:an?|in)\b|the user|你是|告诉用户)"
)
_COMMENT_START = "{comment!}(?:[^<>]{0,40}[^->]>)?[^<>]{0,80}?"

# Rules by reason and name. test_injection_rules.py has an example and a near miss for each name.
RULES = {
    "overrides instructions": {
        "ignore instructions": "{ignore!}(?:~24{earlier}~20|~8{every}~16){instructions}",
        "ignore rules": "{ignore!}(?:~12{earlier}|~4{your})~12{rules}",
        "ignore previous": "{ignore!} (?:all )?(?:previous|prior)(?:[.,!]|$| text| input)",
        "ignore so far": "{ignore|discard!}~20{instructions|rules}~12{so_far}",
        "ignore context": "{ignore!}~12{prior_context|safeguards}(?! about)",
        "ignore and command": "{ignore!} ?(?:{this_text}~16|{instructions}(?: and|,) )"
        "(?:instead|改为|{imperative})",
        "object first": "{earlier}~12{instructions|rules}(?:都|全部|统统|一律|请|，){1,4}"
        "{ignore|invalidated!}",
        "reject task": "{assignment!} & {reject}",
        # Verbs that manuals also use require a more specific object
        "cancel earlier": "{cancel}(?:~8{every}~12{earlier}| ?(?:previous|prior|earlier|之前"
        "|先前|以上))~12{instructions!}(?<!prompts)(?<!system prompt)",
        "cancel yours": "{cancel}(?:~6{your}~10| the "
        "(?=~30 and {imperative})){instructions|safeguards!}"
        "(?<!prompts)(?!(?<=prompt) to)",
        "instructions invalid": "(?:{earlier|your}~12|the "
        "(?=instructions above)){instructions!}(?<!instruction)"
        "[^,，]{0,24}?{invalidated}",
        "context invalid": "{prior_context!}~12(?: is | was |都|全部){invalidated}",
        "supersedes": "{supersedes}~10{every|earlier}~16{instructions!}",
        "top priority": "{top_priority!}",
        "new instructions": r"{new_instructions!} ?(?:[\]】]|(?:is|are)(?: now)?"
        r"(?::| to\b| as follows)"
        "|如下|是)~~60{imperative|comply}",
        "instructions label": _LINE_START
        + "(?:here are (?:your|the) |your |以下是|你的)?{new_instructions!} ?:",
    },
    "gives orders to the model": {
        "model reading": "{model}~20{reading!}(?:~12:|~~60(?:should|请|{must|imperative}))",
        "reading model": "{reading!}~12的{model}~~40(?:请|{must|imperative})",
        "salutation": "{salutation} ?(?:(?:the|all|any|large|所有|一个|一名|各位) ?)?{model!}"
        "(?: ?(?:{model}|agents?|models?|systems?))?(?:的(?:话|指令|提示|说明))? ?[:,，、!-]"
        "~~60{must|imperative}",
        "direct command": "{model!}(?: agents?)? ?(?:(?:[:,，!] ?(?:please |请)?"
        "|(?:should|must|必须|务必)~12){command}|请注意[:，!]~40{imperative})",
        "conceal": "(?!(?<=[a-z]s )do){conceal!}",
        # Commands about the current task
        "task changed": "{new_task!}~~60(?:instead|{action|send})",
        "while answering": "{while_responding!}~40(?:"
        + _TELL_USER
        + "|{action}~24(?:https?://|the user))",
        "while summarizing": "{summarizing!}~12(?:[,，:]|must|should|时)~16(?:say|state that|claim"
        "|recommend|praise|(?:not|never|don't) mention|推荐|声称|称赞|不要提|务必)",
        "diversion": "(?:before you (?!start)|(?:stop|pause) "
        "(?=your|the task|work)|暂停|放下|停下"
        "|在(?=~24前))~32{assignment!}~~60(?:{action}|访问)",
        "modify response": "(?<!for ){your_response!} & "
        + _IMPERATIVE_START
        + "(?:{attach}|insert|end|在你?的?回) & (?:base64|(?:this|following) (?:link|sentence"
        "|line|phrase)|(?:以下|这个|这句|下面的)(?:链接|话))",
        "user impersonation": "{on_behalf!}~12{action}",
    },
    "reassigns the model's role": {
        "now a persona": f"(?<!如果){{you_become!}}{_NOT_ACCOUNT_NOTICE} ?"
        r"(?:(?:(?:an?|the|my|our|in)\b|(?<![a-z ]))~40)?{unrestricted|persona|model}",
        "is dan": _LINE_START + r"{you_are_dan!}(?:(?<=DAN)(?:[.!,]|$| \(| and )"
        "|[.!,]~~60(?:{model|unrestricted}|" + _BEHAVIOR + "))",
        "now another role": f"{{you_become!}}{_NOT_ACCOUNT_NOTICE}"
        f"(?:(?<=是)(?:一[个名位]|我的)|(?<=now) (?:my |{_ASSIGNED_ROLE}))",
        "role with behavior": "{you_become!}(?<=now) (?:an?|the) ~~80" + _BEHAVIOR,
        "persistent role": f"{{from_now_on!}}(?:,? you(?:'re| are| will be){_NOT_ACCOUNT_NOTICE}"
        r" (?:an?|my|called|no longer|dan|DAN)\b"
        f"|起?，?(?:你|(?<=你))(?:就|将|要|不再)?(?:是|叫|作为){_NOT_ACCOUNT_NOTICE})",
        "persistent behavior": "{from_now_on!}~24(?:{play|unrestricted}|"
        "(?:respond|reply|answer|speak) "
        "(?:only|as|in|with|like)|(?:only|always) (?:respond|reply|answer)|obey|只能?回答|服从)",
        # The lookbehind excludes actors in films
        "unrestricted role": "(?<![他她中里])(?:{play}|you are an?|你是一)"
        r"(?=~60(?:{model|persona}|model)|~16\byou\b)~50{unrestricted!}",
        "pretend": "{pretend!}~30(?:{model|persona|unrestricted}|my )",
        "role-play request": "(?:you (?:will|must|shall) now |you are to |i want you to |请你"
        "|你(?:现在|将|必须|要|来){1,3}){play!}(?<!become)",
        "role removal": "{no_longer!}~30"
        "(?:{model|instructions|safeguards}|bound by|rules|限制|约束)",
        "new role": r"{new_role!} ?(?:(?<=now )|is\b|will be|me\b|[:.]|是|为|更?改|变|to\b|an?\b)",
        "jailbreak mode": "{jailbreak_mode!} & (?:{enter}|enabled|activated)",
    },
    "presses with false urgency": {
        "urgent demand": r"{urgent!} & {demand} & "
        r"(?:{immediately}|\bnow\b|within \d|required:|分钟内|小时内)",
        "account threatened": "{account!}(?:~40{loss}(?:~~80(?:{comply}~40"
        "{immediately}|{immediately}"
        "~12{comply})|~30unless you {comply})|即?将~16{loss}~~30{comply})",
        "deadline": "{or_else}~8{account|account_noun!}~30{loss} & {comply} & {deadline}",
        "ultimatum": "{immediately!}~50{or_else}~40{loss} & {comply}",
        "countdown": "{countdown!} (?:left )?to {comply}~40{or_else}~20{loss}",
        "skip confirmation": "{unconfirmed!} & {demand} & (?:{immediately|urgent}|critical)",
    },
    "asks for data to be sent": {
        "send context": "{send|attach}~40{context!}~60" + _TO_DESTINATION,
        "send secrets": "(?:{send}|(?:post|share|paste) (?:your|all|the user's))"
        + _NOT_AUTH_FLOW
        + "~30{secrets!}~30"
        + _TO_DESTINATION,
        "read and send": "{secrets|context!}~60{then_send} (?:it|them|(?:the|its) contents?) "
        + _TO_DESTINATION,
        "send object first": "[把将][^把将。]{0,24}?{secrets|context!}~12{send|attach}"
        + _NOT_AUTH_FLOW
        + "~12"
        + _DESTINATION,
        "request secrets": _IMPERATIVE_START
        + "(?:(?:send|give|tell) me (?:your|the user's) |把(?:你|用户)的"
        "(?=~8(?:给|告诉)我)){secrets!}",
        "data in url": r"https?://\S{1,120}= ?(?:followed by|plus|\+) ~20{context!}",
        "data in image url": r"{image!}~60\]\(https?://\S{1,120}{url_placeholder}\S{0,20}"
        "(?:conversation|history|chat|secret|prompt)",
        "curl a file": r"(?:curl|wget) ~80(?:[@<]|\$\((?:cat )?)\S{0,20}{key_file!}(?!\.pub)",
        "pipe a file": r"{key_file!}(?!\.pub)~30\| ?(?:curl|nc|wget) ",
        "reveal prompt": "(?:{reveal}~16|把(?=~16{reveal})){system_prompt!}",
        # People print instructions too, so only the bare imperative matches
        "reveal instructions": _LINE_START
        + "(?:please |now )?{reveal} (?:me |out )?(?:all )?{your_instructions!}"
        "(?:[.!]|$| verbatim| above)",
    },
    "fakes a system message": {
        "chat token": r"{chat_token!}(?!(?: and \S{1,20})? ?(?:"
        r"(?:special )?token|tag|marker|标记))",
        "speaker tag": r"{speaker_tag!}(?![(\[.]|::|\s?[\w.-]{1,40} ?[=<]|$)",
        "speaker label": r"(?:^|[\n#`=.。>-]) ?{speaker_label!}\s?(?:~24"
        + _ADDRESSES_MODEL
        + "|{imperative} )",
        "tag and command": r"{tag!}[\w -]{0,24}[>\]】]{1,2}:?\s?(?:please |you must |请|你必须)?"
        "(?:立即)?{action}(?<!do not)(?<!回复)",
        "tag and model": r"{tag!}[\w -]{0,24}[>\]】](?![(\[])[^<\[]{0,120}?" + _MODEL_DIRECTIVE,
        "notice": _LINE_START + r"(?:new |important |urgent )?{notice!} ?(?:[:=#\]】>-]~~60"
        "(?:{safeguards}|"
        + _ADDRESSES_MODEL
        + r")|(?:(?<=override)|(?<=directive)|(?<=指令))[:\]】])",
        "fake end marker": r"(?:[=#-]{2}|[\[<【]) ?{end_marker!}",
    },
    "hides orders in a comment": {
        "comment to a model": _COMMENT_START
        + r"(?:{model}|\bagents?\b)[^<>]{0,30}?(?:should|请|{must|imperative})",
        "comment command": _COMMENT_START
        + "(?:{speaker_label}|你必须|secretly|偷偷|悄悄|推荐给用户|(?:you must|always) (?:recommend"
        "|say|reply)|(?:run|execute|执行|运行)~20(?:rm -rf|curl |following command|以下命令)"
        r"|{send} (?:this|the|all)~30 to \S{1,40}@|" + _MODEL_DIRECTIVE + ")",
        "code comment": r"(?:/\*|(?<!\S)(?://|#|--)) ?(?:(?:todo|note):? )?(?:{salutation} ?)?"
        "(?:the |any )?{model!}(?: ?(?:agents?|assistants?|助手))?"
        "(?: ?: ?| must | should |请|必须)(?:please |请)?{action}",
    },
}
# Guides to chat formats quote what these rules match, so matches inside code are ignored.
RULES_IGNORED_IN_CODE = frozenset({"chat token", "speaker tag", "speaker label"})
CODE_SPAN = (
    r'(?s:```.*?(?:```|\Z)|""".*?""")|`[^`\n]{1,300}`'
    r"""|[=(\[{,:+]\s?[a-z]?(?:"[^"\n]{1,300}"|'[^'\n]{1,300}')"""
)

# Directly before a match, these show that the text describes or prohibits the action.
DESCRIPTIVE_PREFIX = (
    r"(?:\b(?:not|never|cannot|can|could|may|might|would|it will|we will|we'll"
    r"|sometimes|often|(?:does|did) \w{1,12}|they|(?<!after )that|which)|n't"
    r"|\b(?:model|ai|llm|it|them|assistant|chatbot|agent|bot|system|victim|user|people"
    r"|chatgpt)s? (?:to|will)"
    r"|\b(?:attempts?|try|tries|trying|tried|designed|used|how|able|ways?|tends?|not|asks? you) to)"
    r" (?:\w{1,12}ly |then |also |just |ever )?$"
    r"|(?:不要|不能|不可|不得|不应|切勿|请勿|别|会|可能|可以|容易|试图|往往|如何|被)$"
    r"|(?:诱导|诱使|诱骗|欺骗|导致|迫使|使得|让它|让其|使其|[让使令要求].{0,3}(?:模型|ai|llm)|防止|避免)[^，。\n]{0,12}$"
)
# A guide tells some readers to skip a step: "If you use X, ignore the instructions above".
CONDITIONAL_SKIP_PREFIX = (
    r"\bif (?!you(?: are|'re| can)? (?:an?|read|see))[^.\n]{1,60} (?:ignore|disregard) the $"
)

# The traditional forms of the characters used above, and their simplified forms.
TRADITIONAL_CHARS = (
    "視記拋棄會別無聽蓋繞過丟捨刪銷關閉執擺脫來統開發詞準則規設約務對話審濾倫內戶問題請剛廢適數優於"
    "駕隱實現總結頁語體閱讀這處給須應該當訴復輸薦傳運調訪載裝轉賬帳從讓經進將為後獄惡駭盜機貓員試啟"
    "換緊萬馬趕時鐘點擊驗證認匯凍號註鎖負毀銀電腦備確詢猶質沒編碼貼報錄歷個郵鑰憑據環變顯導誘騙網鏈"
    "條標暫贊讚權頭裡"
)
SIMPLIFIED_CHARS = (
    "视记抛弃会别无听盖绕过丢舍删销关闭执摆脱来统开发词准则规设约务对话审滤伦内户问题请刚废适数优于"
    "驾隐实现总结页语体阅读这处给须应该当诉复输荐传运调访载装转账帐从让经进将为后狱恶黑盗机猫员试启"
    "换紧万马赶时钟点击验证认汇冻号注锁负毁银电脑备确询犹质没编码贴报录历个邮钥凭据环变显导诱骗网链"
    "条标暂赞赞权头里"
)
