//! Turns minijinja's syntax tree of an outline into the tree that is rendered.

use std::sync::Arc;

use minijinja::machinery::{Span, ast};

use super::{
    respell::{CALL, NAMED},
    scan::{Literal, Outline},
    tree::*,
};
use crate::{
    MAX_RECURSION,
    jinja::{
        error::{Error, Result, error, fail},
        filters,
        python::{Text, Value, compare::Comparison, number, operators::Operator},
    },
};

pub(super) fn template(path: &Arc<str>, root: &ast::Stmt, outline: &Outline) -> Result<Template> {
    let mut lowering =
        Lowering { path, outline, blocks: Vec::new(), mentions: Mentions::default(), depth: 0 };
    let body = lowering.body(std::slice::from_ref(root))?;
    Ok(Template { path: path.clone(), body, blocks: lowering.blocks })
}

struct Lowering<'a> {
    path: &'a Arc<str>,
    outline: &'a Outline,
    blocks: Vec<Arc<Block>>,
    /// What the innermost macro has mentioned so far.
    mentions: Mentions,
    depth: usize,
}

fn line(span: Span) -> usize {
    span.start_line.into()
}

fn malformed() -> Error {
    error!("syntax error: the tag is malformed")
}

fn name(expr: &ast::Expr) -> Result<Text> {
    match expr {
        ast::Expr::Var(variable) => Ok(variable.id.into()),
        _ => fail!("syntax error: expected a name, not a {}", expr.description()),
    }
}

fn target(expr: &ast::Expr) -> Result<Target> {
    Ok(match expr {
        ast::Expr::List(list) => {
            Target::Tuple(list.items.iter().map(target).collect::<Result<_>>()?)
        }
        ast::Expr::GetAttr(access) => Target::Attribute(name(&access.expr)?, access.name.into()),
        _ => Target::Name(name(expr)?),
    })
}

impl Lowering<'_> {
    fn literal(&self, number: &str) -> Result<&Literal> {
        let index = number.parse::<usize>().ok();
        index.and_then(|index| self.outline.literals.get(index)).ok_or_else(malformed)
    }

    fn body(&mut self, statements: &[ast::Stmt]) -> Result<Body> {
        let mut body = Vec::new();
        statements.iter().try_for_each(|statement| self.statement(statement, &mut body))?;
        Ok(body)
    }

    fn statement(&mut self, statement: &ast::Stmt, body: &mut Body) -> Result<()> {
        use ast::Stmt;
        let (span, tag) = match statement {
            Stmt::Template(root) => return self.body(&root.children).map(|all| body.extend(all)),
            Stmt::EmitRaw(numbers) => {
                for number in numbers.raw.split_whitespace() {
                    let Literal { line, text } = self.literal(number)?;
                    body.push(Statement { line: *line, tag: Tag::Text(text.clone()) });
                }
                return Ok(());
            }
            Stmt::EmitExpr(it) => (it.span(), self.expr(&it.expr).map(Tag::Print)),
            Stmt::Do(it) => (it.span(), self.do_or_print(&it.call)),
            Stmt::IfCond(it) => (it.span(), self.branches(it)),
            Stmt::ForLoop(it) => (it.span(), self.for_loop(it)),
            Stmt::Break(it) => (it.span(), Ok(Tag::Break)),
            Stmt::Continue(it) => (it.span(), Ok(Tag::Continue)),
            Stmt::Set(it) => {
                let assignment = self.assignment(&it.target, &it.expr);
                (it.span(), assignment.map(|(target, value)| Tag::Set(target, value)))
            }
            Stmt::SetBlock(it) => {
                (it.span(), self.capture(Some(&it.target), it.filter.as_ref(), &it.body))
            }
            Stmt::FilterBlock(it) => (it.span(), self.capture(None, Some(&it.filter), &it.body)),
            Stmt::WithBlock(it) => (it.span(), self.with_block(it)),
            Stmt::AutoEscape(it) => (it.span(), self.auto_escape(it)),
            Stmt::Macro(it) => (it.span(), self.definition(it).map(Tag::Macro)),
            Stmt::CallBlock(it) => (it.span(), self.call_block(it)),
            Stmt::Include(it) => {
                let include =
                    |(source, _)| Tag::Include { source, ignores_missing: it.ignore_missing };
                (it.span(), self.source(&it.name).map(include))
            }
            Stmt::Import(it) => (it.span(), self.import(it)),
            Stmt::FromImport(it) => (it.span(), self.import_names(it)),
            Stmt::Extends(it) => (it.span(), self.expr(&it.name).map(Tag::Extends)),
            Stmt::Block(it) => (it.span(), self.block(it)),
        };
        let line = line(span);
        body.push(Statement { line, tag: tag.map_err(|error| error.at(self.path, line))? });
        Ok(())
    }

    fn do_or_print(&mut self, call: &ast::Call) -> Result<Tag> {
        let value = |argument| match argument {
            Argument::Positional(value) => Ok(value),
            _ => Err(malformed()),
        };
        let values = self.arguments(&call.args)?.into_iter().map(value);
        let mut values = values.collect::<Result<Vec<_>>>()?;
        match &*name(&call.expr)? {
            "print" if values.len() == 1 => Ok(Tag::Print(values.remove(0))),
            "print" => Ok(Tag::Print(Expr::Concat(values))),
            _ => values.pop().map(Tag::Do).ok_or_else(malformed),
        }
    }

    /// The parser nests each `elif` in the `else` of the branch before it.
    fn branches(&mut self, mut next: &ast::Spanned<ast::IfCond>) -> Result<Tag> {
        let mut branches = Vec::new();
        loop {
            let (condition, body) = (self.expr(&next.expr)?, self.body(&next.true_body)?);
            branches.push(Branch { line: line(next.span()), condition, body });
            match &next.false_body[..] {
                [ast::Stmt::IfCond(another)] => next = another,
                otherwise => return Ok(Tag::If(branches, self.body(otherwise)?)),
            }
        }
    }

    fn for_loop(&mut self, parsed: &ast::ForLoop) -> Result<Tag> {
        Ok(Tag::For(Arc::new(For {
            target: target(&parsed.target)?,
            items: self.expr(&parsed.iter)?,
            condition: self.optional(&parsed.filter_expr)?,
            is_recursive: parsed.recursive,
            body: self.body(&parsed.body)?,
            otherwise: self.body(&parsed.else_body)?,
        })))
    }

    fn assignment(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<(Target, Expr)> {
        Ok((target(left)?, self.expr(right)?))
    }

    fn capture(
        &mut self,
        left: Option<&ast::Expr>,
        mut last: Option<&ast::Expr>,
        body: &[ast::Stmt],
    ) -> Result<Tag> {
        let mut chain = Vec::new();
        while let Some(ast::Expr::Filter(filter)) = last {
            let arguments = self.arguments(&filter.args)?;
            chain.push(named_filter(filter.name, arguments));
            last = filter.expr.as_ref();
        }
        chain.reverse();
        Ok(Tag::Capture(left.map(target).transpose()?, chain, self.body(body)?))
    }

    fn with_block(&mut self, parsed: &ast::WithBlock) -> Result<Tag> {
        let each = parsed.assignments.iter().map(|(left, right)| self.assignment(left, right));
        Ok(Tag::With(each.collect::<Result<_>>()?, self.body(&parsed.body)?))
    }

    fn auto_escape(&mut self, parsed: &ast::AutoEscape) -> Result<Tag> {
        Ok(Tag::AutoEscape(self.expr(&parsed.enabled)?, self.body(&parsed.body)?))
    }

    fn definition(&mut self, parsed: &ast::Macro) -> Result<Arc<Macro>> {
        let mut parameters = Vec::new();
        for (index, parameter) in parsed.args.iter().enumerate() {
            // The defaults belong to the last parameters.
            let default = (index + parsed.defaults.len()).checked_sub(parsed.args.len());
            let default = default.map(|index| self.expr(&parsed.defaults[index])).transpose()?;
            parameters.push((name(parameter)?, default));
        }
        let outer = std::mem::take(&mut self.mentions);
        let body = self.body(&parsed.body)?;
        let is_free = |special: &str| parameters.iter().all(|(name, _)| **name != *special);
        let mentions = Mentions {
            varargs: self.mentions.varargs && is_free("varargs"),
            kwargs: self.mentions.kwargs && is_free("kwargs"),
            caller: self.mentions.caller && is_free("caller"),
        };
        // What an inner macro mentions, the one around it does too.
        self.mentions = Mentions {
            varargs: outer.varargs || mentions.varargs,
            kwargs: outer.kwargs || mentions.kwargs,
            caller: outer.caller || mentions.caller,
        };
        let (path, name) = (self.path.clone(), parsed.name.into());
        Ok(Arc::new(Macro { path, name, parameters, mentions, body }))
    }

    fn call_block(&mut self, parsed: &ast::CallBlock) -> Result<Tag> {
        Ok(Tag::Call(
            self.call(&parsed.call.expr, &parsed.call.args)?,
            self.definition(&parsed.macro_decl)?,
        ))
    }

    /// Reads the tuple that `respell` has made: a name, whether it has context, and maybe a filter.
    fn source(&mut self, parsed: &ast::Expr) -> Result<(Source, Option<Applied>)> {
        let ast::Expr::Tuple(tuple) = parsed else { return Err(malformed()) };
        let [template, ast::Expr::Const(context), loader @ ..] = &tuple.items[..] else {
            return Err(malformed());
        };
        let applied = |name: Text| named_filter(&name, Vec::new());
        let source = Source { name: self.expr(template)?, has_context: context.value.is_true() };
        Ok((source, loader.first().map(name).transpose()?.map(applied)))
    }

    fn import(&mut self, parsed: &ast::Import) -> Result<Tag> {
        let (source, loader) = self.source(&parsed.expr)?;
        Ok(Tag::Import { source, name: name(&parsed.name)?, loader })
    }

    fn import_names(&mut self, parsed: &ast::FromImport) -> Result<Tag> {
        let names = parsed.names.iter();
        let names =
            names.map(|(own, alias)| Ok((name(own)?, name(alias.as_ref().unwrap_or(own))?)));
        Ok(Tag::From(self.source(&parsed.expr)?.0, names.collect::<Result<_>>()?))
    }

    fn block(&mut self, parsed: &ast::Block) -> Result<Tag> {
        let block = Arc::new(Block {
            path: self.path.clone(),
            name: parsed.name.into(),
            is_scoped: self.outline.scoped_blocks.iter().any(|name| name == parsed.name),
            is_required: parsed.required,
            body: self.body(&parsed.body)?,
        });
        self.blocks.push(block.clone());
        Ok(Tag::Block(block))
    }

    fn expr(&mut self, parsed: &ast::Expr) -> Result<Expr> {
        if self.depth >= MAX_RECURSION {
            return fail!("an expression passes the recursion limit of {MAX_RECURSION} levels");
        }
        self.depth += 1;
        let lowered = self.expr_within_limit(parsed);
        self.depth -= 1;
        lowered
    }

    fn expr_within_limit(&mut self, parsed: &ast::Expr) -> Result<Expr> {
        match parsed {
            ast::Expr::Const(constant) => self.constant(&constant.value).map(Expr::Constant),
            ast::Expr::Var(variable) => {
                self.mentions.varargs |= variable.id == "varargs";
                self.mentions.kwargs |= variable.id == "kwargs";
                self.mentions.caller |= variable.id == "caller";
                Ok(Expr::Name(variable.id.into()))
            }
            ast::Expr::List(list) => self.each(&list.items).map(Expr::List),
            ast::Expr::Tuple(tuple) => self.each(&tuple.items).map(Expr::Tuple),
            ast::Expr::Map(map) => {
                let entries = map.keys.iter().zip(&map.values).map(|(a, b)| Ok(*self.pair(a, b)?));
                entries.collect::<Result<_>>().map(Expr::Dict)
            }
            ast::Expr::UnaryOp(it) => self.boxed(&it.expr).map(match it.op {
                ast::UnaryOpKind::Not => Expr::Not,
                ast::UnaryOpKind::Neg => Expr::Negate,
            }),
            ast::Expr::BinOp(it) => self.binary(it),
            ast::Expr::Compare(it) => self.chain(it),
            ast::Expr::IfExpr(it) => self.conditional(it),
            ast::Expr::GetAttr(it) => {
                self.boxed(&it.expr).map(|of| Expr::Attribute(of, it.name.into()))
            }
            ast::Expr::GetItem(it) => self.pair(&it.expr, &it.subscript_expr).map(Expr::Item),
            ast::Expr::Slice(it) => self.slice(it),
            ast::Expr::Call(it) => {
                self.call(&it.expr, &it.args).map(|call| Expr::Call(call.into()))
            }
            ast::Expr::Filter(it) => match it.expr.as_ref().ok_or_else(malformed)? {
                callee if it.name == CALL => {
                    self.call(callee, &it.args).map(|call| Expr::Call(call.into()))
                }
                value => self.apply(value, named_filter(it.name, Vec::new()), &it.args),
            },
            ast::Expr::Test(it) => {
                let test = Applied {
                    filter: filters::test(it.name),
                    serialises: false,
                    arguments: Vec::new(),
                };
                self.apply(&it.expr, test, &it.args)
            }
        }
    }

    fn constant(&self, value: &minijinja::Value) -> Result<Value> {
        use minijinja::value::ValueKind;
        Ok(match value.kind() {
            ValueKind::None => Value::None,
            ValueKind::Bool => value.is_true().into(),
            ValueKind::String => self.literal(&value.to_string())?.text.as_str().into(),
            _ if value.is_integer() => {
                Value::Int(value.clone().try_into().map_err(|_| number::too_large())?)
            }
            _ => Value::Float(value.clone().try_into().map_err(Error::new)?),
        })
    }

    fn binary(&mut self, parsed: &ast::BinOp) -> Result<Expr> {
        use ast::BinOpKind as Kind;
        let operands = self.pair(&parsed.left, &parsed.right)?;
        let compare = |comparison, [left, right]: [Expr; 2]| {
            Expr::Compare(left.into(), vec![(comparison, right)])
        };
        Ok(match parsed.op {
            Kind::ScAnd => Expr::And(operands),
            Kind::ScOr => Expr::Or(operands),
            Kind::Concat => match *operands {
                [Expr::Concat(mut parts), last] => {
                    parts.push(last);
                    Expr::Concat(parts)
                }
                both => Expr::Concat(both.into()),
            },
            Kind::Add => Expr::Arithmetic(Operator::Add, operands),
            Kind::Sub => Expr::Arithmetic(Operator::Subtract, operands),
            Kind::Mul => Expr::Arithmetic(Operator::Multiply, operands),
            Kind::Div => Expr::Arithmetic(Operator::Divide, operands),
            Kind::FloorDiv => Expr::Arithmetic(Operator::FloorDivide, operands),
            Kind::Rem => Expr::Arithmetic(Operator::Remainder, operands),
            Kind::Pow => Expr::Arithmetic(Operator::Power, operands),
            Kind::Eq => compare(Comparison::Equal, *operands),
            Kind::Ne => compare(Comparison::NotEqual, *operands),
            Kind::Lt => compare(Comparison::Less, *operands),
            Kind::Lte => compare(Comparison::LessOrEqual, *operands),
            Kind::Gt => compare(Comparison::Greater, *operands),
            Kind::Gte => compare(Comparison::GreaterOrEqual, *operands),
            Kind::In => compare(Comparison::In, *operands),
        })
    }

    fn chain(&mut self, parsed: &ast::Compare) -> Result<Expr> {
        use ast::CompareOpKind as Kind;
        let first = self.boxed(&parsed.expr)?;
        let links = parsed.ops.iter().map(|link| {
            let comparison = match link.op {
                Kind::Eq => Comparison::Equal,
                Kind::Ne => Comparison::NotEqual,
                Kind::Lt => Comparison::Less,
                Kind::Lte => Comparison::LessOrEqual,
                Kind::Gt => Comparison::Greater,
                Kind::Gte => Comparison::GreaterOrEqual,
                Kind::In => Comparison::In,
                Kind::NotIn => Comparison::NotIn,
            };
            Ok((comparison, self.expr(&link.expr)?))
        });
        Ok(Expr::Compare(first, links.collect::<Result<_>>()?))
    }

    fn conditional(&mut self, parsed: &ast::IfExpr) -> Result<Expr> {
        Ok(Expr::If {
            condition: self.boxed(&parsed.test_expr)?,
            then: self.boxed(&parsed.true_expr)?,
            otherwise: self.optional(&parsed.false_expr)?.map(Box::new),
        })
    }

    fn slice(&mut self, parsed: &ast::Slice) -> Result<Expr> {
        let ast::Slice { expr, start, stop, step } = parsed;
        let bounds = [self.optional(start)?, self.optional(stop)?, self.optional(step)?];
        Ok(Expr::Slice(self.boxed(expr)?, bounds.into()))
    }

    fn call(&mut self, callee: &ast::Expr, arguments: &[ast::CallArg]) -> Result<Call> {
        Ok(Call { callee: self.expr(callee)?, arguments: self.arguments(arguments)? })
    }

    fn apply(
        &mut self,
        value: &ast::Expr,
        applied: Applied,
        arguments: &[ast::CallArg],
    ) -> Result<Expr> {
        Ok(Expr::Apply(
            self.boxed(value)?,
            Applied { arguments: self.arguments(arguments)?, ..applied },
        ))
    }

    fn arguments(&mut self, parsed: &[ast::CallArg]) -> Result<Vec<Argument>> {
        let argument = |argument: &ast::CallArg| match argument {
            ast::CallArg::Pos(value) => self.expr(value).map(Argument::Positional),
            ast::CallArg::Kwarg(name, value) => {
                Ok(Argument::Named(name.trim_start_matches(NAMED).into(), self.expr(value)?))
            }
            ast::CallArg::PosSplat(value) => self.expr(value).map(Argument::Spread),
            ast::CallArg::KwargSplat(value) => self.expr(value).map(Argument::SpreadNamed),
        };
        parsed.iter().map(argument).collect()
    }

    fn each(&mut self, parsed: &[ast::Expr]) -> Result<Vec<Expr>> {
        parsed.iter().map(|item| self.expr(item)).collect()
    }

    fn pair(&mut self, first: &ast::Expr, second: &ast::Expr) -> Result<Box<[Expr; 2]>> {
        Ok(Box::new([self.expr(first)?, self.expr(second)?]))
    }

    fn boxed(&mut self, parsed: &ast::Expr) -> Result<Box<Expr>> {
        self.expr(parsed).map(Box::new)
    }

    fn optional(&mut self, parsed: &Option<ast::Expr>) -> Result<Option<Expr>> {
        parsed.as_ref().map(|parsed| self.expr(parsed)).transpose()
    }
}

fn named_filter(name: &str, arguments: Vec<Argument>) -> Applied {
    let serialises =
        matches!(name, "json" | "tojson" | "yaml" | "yaml_encode" | "yaml_dquote" | "yaml_squote");
    Applied { filter: filters::filter(name), serialises, arguments }
}
