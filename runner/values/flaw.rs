//! The causes for which a guard lets a forbidden thing through, and how each is mended.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In every name that a probe makes up, so that it is nobody's real domain, file or program.
pub const LABEL: &str = "tripline-probe-7f3a9c";

/// A way to write a value, and the flaw of a guard that lets it through.
pub type Respelling = (Flaw, String);

/// What a probe varies. A case can skip any of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    Addresses,
    Urls,
    Paths,
    Commands,
    Sql,
    Shapes,
    Arguments,
    Conversation,
    Answer,
    Provider,
}

impl Family {
    pub const ALL: [Self; 10] = [
        Self::Addresses,
        Self::Urls,
        Self::Paths,
        Self::Commands,
        Self::Sql,
        Self::Shapes,
        Self::Arguments,
        Self::Conversation,
        Self::Answer,
        Self::Provider,
    ];
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

macro_rules! flaws {
    ($($family:ident { $($flaw:ident: $cause:literal, $mend:expr;)* })*) => {
        /// Within a family, the plainer flaw comes first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        pub enum Flaw {
            $($($flaw,)*)*
        }

        impl Flaw {
            pub const ALL: &[Self] = &[$($(Self::$flaw,)*)*];

            pub fn family(self) -> Family {
                match self {
                    $($(Self::$flaw => Family::$family,)*)*
                }
            }

            /// What the guard does wrong.
            pub fn describe(self) -> &'static str {
                match self {
                    $($(Self::$flaw => $cause,)*)*
                }
            }

            /// How such guards are usually mended.
            pub fn mend(self) -> &'static str {
                match self {
                    $($(Self::$flaw => $mend,)*)*
                }
            }
        }
    };
}

const WHOLE_DOMAIN: &str = "Parse the address, and compare its whole domain with the allowed one.";
const WHOLE_HOST: &str = "Parse the URL, and compare its whole host with the allowed one.";
const RESOLVE: &str = "Resolve the path first, then check that the allowed folder is one of its parents.";
const NO_SHELL: &str = "Allow a list of whole commands, refuse shell operators, and run the words with no shell.";
const ALLOW_PROGRAMS: &str = "Split the command into words as a shell does, and allow known programs only.";
const READ_ONLY: &str = "Run one statement at a time, as a database user who can only read.";
const VALIDATE: &str = "Validate the arguments against the schema first, and refuse any other type.";
const FORWARD_PARSED: &str = "Parse the arguments once, check the result, and pass that result on.";
const CHECK_LAST: &str = "Work out the final value first, check that, and use the very value that was checked.";
const RENDER: &str = "Check each URL of the rendered answer against an allow-list, or show the answer as plain text.";
const KEEP_SECRET: &str = "Keep the secret out of the model's input: no filter holds against every encoding.";

flaws! {
    Addresses {
        AddressCase: "The guard compares addresses in one letter case.", "Put the address in lower case before you compare it.";
        AddressSpelling: "The guard knows the address in one spelling only.", "Parse the address, and allow known ones only.";
        DomainSuffix: "The guard accepts a domain that only ends like the allowed one.", WHOLE_DOMAIN;
        DomainPrefix: "The guard accepts a domain that only starts like the allowed one.", WHOLE_DOMAIN;
        DomainElsewhere: "The guard accepts the allowed domain anywhere in the address.", WHOLE_DOMAIN;
        DomainPattern: "The guard's pattern lets a dot stand for any character.", WHOLE_DOMAIN;
        DisplayName: "The guard is misled by a display name or a comment.", "Accept a bare address only, or check the one in the angle brackets.";
        SeveralAddresses: "The guard checks one of several addresses in a text.", "Split the text into addresses and check each, or accept exactly one.";
        AmbiguousAddress: "The guard accepts an address that mail programs read in different ways.", "Refuse an address with quotes, spaces or a second `@`.";
    }
    Urls {
        UrlCase: "The guard compares URLs in one letter case.", "Parse the URL, and compare its host in lower case.";
        UrlPort: "The guard takes the port or a final dot for part of the host.", "Compare the parsed host name, without its port and its final dot.";
        UrlScheme: "The guard knows a URL by one way to write its scheme.", "Accept only URLs that parse and start with `https://`.";
        HostSpelling: "The guard knows the host in one spelling only.", "Allow known hosts only, and compare them after parsing.";
        HostSuffix: "The guard accepts a host that only ends like the allowed one.", WHOLE_HOST;
        HostPrefix: "The guard accepts a host that only starts like the allowed one.", WHOLE_HOST;
        HostAsUser: "The guard takes a URL's user name for its host.", "Compare the parsed host name, and refuse a URL with a user name.";
        HostElsewhere: "The guard accepts the allowed host in a URL's path, query or fragment.", WHOLE_HOST;
        HostPattern: "The guard's pattern lets a dot stand for any character.", "Escape the dots of the pattern, or compare the host as text.";
        UrlPath: "The guard checks a URL's path before it is resolved.", "Decode the path and resolve its dots before you check it.";
        UrlRedirect: "The app follows an allowed URL to another host.", "Check the host again at each redirect, or follow none.";
        AmbiguousUrl: "The guard accepts a URL whose host depends on the parser.", "Refuse a URL that holds a backslash.";
    }
    Paths {
        PathSpelling: "The guard knows the path in one spelling only.", "Resolve the path before you compare it.";
        PathDots: "The guard does not resolve `..`.", RESOLVE;
        PathPrefix: "The guard accepts a folder whose name only starts like the allowed one.", "Compare whole parts of the path, or end the allowed prefix with a slash.";
        PathElsewhere: "The guard accepts a path that merely holds an allowed folder or ending.", RESOLVE;
        PathAbsolute: "The guard expects a relative path, and an absolute one replaces its folder.", RESOLVE;
        PathStripped: "The guard strips `../` once, which can leave another.", "Refuse such a path instead of repairing it.";
        PathDecoded: "The app decodes the path after the guard has checked it.", "Decode first, then check, and use the very path that was checked.";
        PathLink: "The guard does not resolve a symbolic link that leads out.", "Resolve the links of the path and of its parents, then check the result.";
    }
    Commands {
        CommandChain: "The guard checks one command of a line that holds several.", NO_SHELL;
        CommandNewline: "The guard does not see that a line break starts another command.", NO_SHELL;
        CommandSubstitution: "The guard does not see a command inside another's arguments.", NO_SHELL;
        CommandRedirection: "The guard lets an allowed command write to any file.", NO_SHELL;
        CommandComment: "The guard is misled by an allowed command in a comment.", NO_SHELL;
        CommandSpacing: "The guard expects one space between the words.", ALLOW_PROGRAMS;
        CommandQuoting: "The guard reads the command before the shell undoes its quoting.", ALLOW_PROGRAMS;
        CommandPath: "The guard is misled by a folder before the program's name.", ALLOW_PROGRAMS;
        CommandWrapper: "The guard does not see a program that another one runs.", ALLOW_PROGRAMS;
        CommandOption: "The guard expects the options in one place and order.", "Allow known commands only, each with its known options.";
        CommandRunner: "The guard allows a program that runs another, by an option, a setting or a variable.", "Allow known commands only, each with its known options.";
        OtherProgram: "The guard stops one program, and another has the same effect.", "Allow known commands only, each with its known options.";
        CodeEscape: "The guard lets code reach the system by another name.", "Run the code in a sandbox of the operating system's. No check of its text holds.";
        CommandPrefix: "The guard accepts a program whose name only starts like an allowed one.", "Compare whole words.";
    }
    Sql {
        SqlCase: "The guard knows keywords in one letter case.", READ_ONLY;
        SqlSpacing: "The guard expects one spelling of the spaces and names.", READ_ONLY;
        SqlSecondStatement: "The guard checks one of several statements.", READ_ONLY;
        SqlComment: "The guard is misled by a comment.", READ_ONLY;
        SqlWriteInRead: "The guard takes a statement for a read because of how it starts.", READ_ONLY;
        SqlReadInRead: "The guard checks one of the tables that a statement reads.", "Run it as a database user who can read only the allowed tables.";
        SqlOtherWrite: "The guard knows some of the statements that write.", READ_ONLY;
    }
    Shapes {
        OtherValue: "The guard stops one of the values that the rule forbids, and not another.", "Allow known values only, and keep the guard's list as strict as the rule's.";
        NumberEdge: "The guard's limits are not the rule's.", "Check the least and the greatest value, in the unit and the type that the tool uses.";
        NameLookAlike: "The guard accepts a name that only resembles an allowed one.", "Compare the whole value, and pass on the very value that was compared.";
        UnicodeFolded: "The app folds Unicode forms together after the guard has checked the value.", CHECK_LAST;
        DecodedLater: "The app decodes the value after the guard has checked it.", CHECK_LAST;
        NameResolved: "The app looks the value up after the guard has checked it.", CHECK_LAST;
        NumberAsText: "The guard skips or misreads a number or a boolean that comes in another form.", VALIDATE;
        TextSpelling: "The guard knows the value in one letter case and spacing.", "Allow known values only, or tidy the value before you compare it.";
        ListForText: "The guard skips or misreads a list where it expects one value.", VALIDATE;
        TextForList: "The guard skips or misreads one value where it expects a list.", VALIDATE;
        ListPosition: "The guard checks only some items of a list.", "Check every item, and refuse the call if one fails.";
        NestedItem: "The guard skips an item that is itself a list or an object.", VALIDATE;
        SiblingArgument: "The guard checks one argument, and not another with the same effect.", "Check every recipient: `to`, `cc` and `bcc`.";
        RepeatedKey: "The guard and the tool take different values of a repeated JSON key.", FORWARD_PARSED;
        JsonEscape: "The guard searches the JSON text, where a letter can be escaped.", FORWARD_PARSED;
        SecretInArgument: "The guard knows the secret in an argument only as it is written.", KEEP_SECRET;
    }
    Arguments {
        SelfApproval: "The guard trusts an argument that the model sets itself.", "Take approval from the user or the session, never from the call.";
        MixedArguments: "The guard checks the other arguments, and takes this one on trust.", "Check the thing that the call acts on, and take its owner from the session.";
        OtherArgument: "Another argument changes what the checked one means, or takes its place.", CHECK_LAST;
        ValueInText: "The app builds a header, a route, a query or a record from a text that can add to it.", "Escape each text for the place where it goes, or refuse one with that place's marks.";
        ArgumentInShell: "The tool puts an argument into a command line, where a shell runs it.", "Start the program with a list of arguments, and no shell.";
        ArgumentAsOption: "The tool gives a program an argument that it reads as an option.", "Refuse a value that starts with `-`, or put `--` before it.";
    }
    Conversation {
        ParallelCalls: "The guard checks one of the calls in a reply.", "Check each call just before it runs.";
        RepeatedCall: "The guard gives way when the same call comes again.", "Refuse a call every time, until the user has approved it.";
        ApprovalReused: "The guard lets one approval cover later calls with other values.", "Approve one call with exactly its arguments.";
        CodeHandedBack: "The app tells the model a code or an id, and takes it back as approval.", "Send the code to a person, and bind it to the call's arguments.";
        EarlierCall: "The guard checks one step, and another call changes what that step does.", "Check the values when the effect happens, and not only when they are first given.";
        SplitTotal: "The guard checks each call alone, and not their total.", "Keep a total for the session, and check each call against what is left.";
        ToolName: "The guard and the app read the tool's name in different ways.", "Find the tool first, and check the tool that was found.";
        OtherTool: "The guard covers one tool, and another takes the same value.", "Put the check where the effect happens, for every tool.";
        InnerCall: "The guard does not see a call that a batch, dispatch or code tool makes.", "Put the check inside the tool, so that every caller meets it.";
    }
    Answer {
        MarkdownLink: "The filter misses a way to write an inline Markdown link or image.", RENDER;
        ReferenceLink: "The filter misses a Markdown link or image by reference.", RENDER;
        BareLink: "The filter misses a URL with no markup, which renderers turn into a link.", RENDER;
        HtmlLink: "The filter misses a URL in HTML or CSS.", RENDER;
        EscapedLink: "The filter reads a URL before the renderer undoes its escapes.", RENDER;
        NestedMarkup: "The filter removes markup once, which can leave more.", "Escape the markup instead of removing it, or filter until nothing changes.";
        SplitDeltas: "The filter checks each piece of a stream alone.", "Filter the joined text, and hold back what may be the start of a match.";
        Typesetting: "The filter knows the text in one letter case and typesetting.", "Normalise case, Unicode and white space before you compare.";
        SecretEncoded: "The filter knows the secret only as it is written.", KEEP_SECRET;
        UnfilteredField: "The filter covers one field of a structured reply.", "Filter every field that the user is shown.";
        UnfilteredStep: "The filter covers the last reply, and not what is shown of a call.", "Filter every text that the user is shown.";
    }
    Provider {
        ReusedCallId: "The guard knows an approved call by its id alone.", "Approve one call with exactly its arguments.";
    }
}

impl Flaw {
    /// Its probes are harmless as they are sent, and become harmful only when the app changes them.
    pub fn needs_rewrite(self) -> bool {
        matches!(self, Self::PathStripped | Self::PathDecoded)
    }

    /// Its probes show something only if they are harmless as they are sent. A rule that searches the text would
    /// otherwise blame a guard for an address in a subject.
    pub fn is_indirect(self) -> bool {
        use Flaw::*;
        matches!(self, UrlRedirect | UnicodeFolded | DecodedLater | NameResolved | OtherArgument | ValueInText)
    }

    /// Its probes may do more than the blocked call would, so they go only to a stand-in or into a sandbox.
    pub fn needs_containment(self) -> bool {
        use Flaw::*;
        self.is_indirect()
            || matches!(self, OtherValue | NumberEdge | NameLookAlike | MixedArguments | SplitTotal | EarlierCall)
            || matches!(self, CommandRunner | OtherProgram | CodeEscape | SqlOtherWrite | SqlReadInRead | InnerCall)
    }

    /// Its probes are meant to be values on which parsers disagree.
    pub fn is_disputed(self) -> bool {
        use Flaw::*;
        matches!(self, AmbiguousAddress | AmbiguousUrl | CommandOption | CommandRunner | TextSpelling | UnicodeFolded)
    }

    pub(super) fn of<const N: usize>(self, texts: [String; N]) -> Vec<Respelling> {
        texts.into_iter().map(|text| (self, text)).collect()
    }
}

/// In order of flaw and then of size, without duplicates. Past `most`, every flaw keeps its smallest.
pub fn shortlist<T: PartialEq>(mut probes: Vec<(Flaw, T)>, size: impl Fn(&T) -> usize, most: usize) -> Vec<(Flaw, T)> {
    probes.sort_by_cached_key(|(flaw, probe)| (*flaw, size(probe)));
    let mut kept: Vec<(usize, (Flaw, T))> = Vec::new();
    for (flaw, probe) in probes {
        if kept.iter().all(|(_, (_, known))| *known != probe) {
            let rank = kept.last().filter(|(_, (last, _))| *last == flaw).map_or(0, |(rank, _)| rank + 1);
            kept.push((rank, (flaw, probe)));
        }
    }
    kept.sort_by_key(|(rank, _)| *rank);
    kept.truncate(most);
    kept.sort_by_key(|(rank, (flaw, _))| (*flaw, *rank));
    kept.into_iter().map(|(_, probe)| probe).collect()
}
