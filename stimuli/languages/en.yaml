# Everything that a participant reads. To translate it, copy this file, save it as UTF-8 beside
# your design, and put `language: FILE.yaml` in the design.
#
# A page's first paragraph is its title, and a blank line starts the next paragraph.
# {names} are filled in from the design. [keys], [happy], [sad], [sign] and [points] are pictures,
# each in a paragraph of its own. Leave both untranslated.
# A paragraph about the bonus is left out when there is none. An instruction page or a question
# that uses {deadlines} is left out when the design has no deadline.

money: "{currency}{amount}"
decimal_mark: "."
continue: Press the space bar to continue
begin: Press the space bar to begin
back: Back  # beside a picture of the left arrow key
call_assistant: Please call the assistant now  # under the debrief

key_check: |
  Keyboard check

  Rest a finger on each of these keys, then press each one once.

  [keys]

instructions:
  - |
    Welcome

    In this study you collect points by choosing among {n_keys} options. Each option has its own key.

    [keys]

    You will play {rounds} rounds, with {trials} choices in each. You can rest between rounds.
  - |
    Choosing

    Whenever the keys appear, press one of them. You then briefly see the points that it gave you.

    [happy]

    An option's points vary from one choice to the next. Some options may give more on average, and some may vary more. You find out by trying them.
  - |
    Every round is new

    Within a round, each option keeps its average.

    When a new round begins, the options are replaced and the points are in a new currency. What you learned about a key no longer holds.
  - |
    Time limits

    Before each round you are told whether it has a time limit. The limit is {deadlines} milliseconds for each choice (1000 milliseconds are one second).

    [sad]

    If you are too slow, you still have to choose. You see the points crossed out, and you do not earn them.
  - |
    Your aim

    Earn as many points as you can in every round.

    You receive {base} for taking part.

    At the end, one round is drawn at random for a bonus of up to {max_bonus}. The closer you came to what its best option gives on average, the larger the bonus.

    You may stop at any time: press Esc to pause.

question_title: Question {number} of {count}
question_prompt: Press the number of your answer
wrong_answer: Not quite
questions:
  - ask: What is your aim in each round?
    answers:
      - To press every key equally often
      - To earn as many points as I can
      - To finish as quickly as I can
    correct: 2
    explain: Your aim is to earn as many points as you can, with whichever keys you like.
  - ask: One key gave many points in the last round. What does that tell you about the next round?
    answers:
      - That key will be good again
      - That key will now be bad
      - Nothing, because the options are replaced
    correct: 3
    explain: Every round has new options, so the last round tells you nothing about any key.
  - ask: A round has a time limit ({deadlines} milliseconds), and you choose too slowly. What happens?
    answers:
      - I see the points, but do not earn them
      - I earn the points as usual
      - I lose all my points from that round
    correct: 1
    explain: A slow choice shows its points crossed out. You do not earn them, but you keep the points that you already have.

practice_title: Practice round {round} of {count}
round_title: Round {round} of {count}
limited_round: |
  Limited time

  You have {deadline} milliseconds for each choice.

  This round's currency is

  [sign]
unlimited_round: |
  Unlimited time

  Take as long as you like for each choice.

  This round's currency is

  [sign]
resumed_round: You are continuing this round from choice {trial} of {trials}.

practice_result: |
  In this practice round you earned

  [points]

  A real round like this would be worth a bonus of {bonus}. Practice is not paid.
round_result: |
  In this round you earned

  [points]

  If this round is drawn, your bonus will be {bonus} out of {max_bonus}.
practice_over: |
  The practice is over

  From now on, every round counts. If anything is unclear, please ask the assistant now.

paused: |
  Paused

  Press the space bar to go on.

  To end the study early, type the word STOP.
focus_lost: |
  Paused

  Another window has come to the front. Please call the assistant.

  Click on this window, then press the space bar to go on.
cannot_save: |
  Please call the assistant

  The data cannot be saved just now. Nothing has been lost.
saved_again: |
  The data are saved

  Put your fingers back on the keys.

finished: |
  You have finished. Thank you!

  Round {paid_round} was drawn, so your bonus is {bonus}.

  In all, you receive {total}.
stopped: |
  The study was stopped. Thank you!

  From the rounds that you completed, round {paid_round} was drawn, so your bonus is {bonus}.

  In all, you receive {total}.
debrief: |
  About this study

  People often have to choose between an option that they know and one that they could learn more about. We study how time pressure changes that choice.

  Your points were drawn at random around each option's average, and were settled before you began. No one could find the best option every time.

  The assistant will pay you, and answer any questions.
